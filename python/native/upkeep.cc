#include "upkeep.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "ebro/text.h"
#include "options.h"
#include "reports.h"
#include "stream.h"

namespace ebro::python {
namespace {

using Names = std::vector<std::string>;
using Version = std::optional<int64_t>;

nb::tuple Report(auto work) {
  const Interruptible call;
  return Printed(call.Run([&] { return work(call.token()); }));
}

Retention ToRetention(Version period_ms, bool force) {
  return {period_ms ? std::optional(std::chrono::milliseconds(*period_ms)) : std::nullopt, force};
}

nb::tuple Optimize(const DeltaTable& table, nb::handle record, nb::handle commit) {
  return Report([&, plan = ToOptimizePlan(record), options = ToCommitOptions(commit)](
                    const StopToken& stop) { return table.Optimize(plan, options, stop); });
}

nb::tuple Purge(const DeltaTable& table, nb::handle query, nb::handle commit) {
  return Report([&, filter = FilterIfAny(query.attr("filter")), options = ToCommitOptions(commit)](
                    const StopToken& stop) { return table.Purge(filter, options, stop); });
}

nb::tuple Vacuum(const DeltaTable& table, nb::handle record) {
  const VacuumPlan plan{ToRetention(Get<Version>(record, "period_ms"), Get<bool>(record, "force")),
                        Get<bool>(record, "lite"), Get<bool>(record, "assume_no_writers"),
                        Get<bool>(record, "dry_run")};
  return Report([&](const StopToken& stop) { return table.Vacuum(plan, stop); });
}

nb::tuple CleanLog(const DeltaTable& table, Version period_ms, bool force, bool dry_run) {
  return Report([&](const StopToken& stop) {
    return table.CleanLog(ToRetention(period_ms, force), dry_run, stop);
  });
}

nb::tuple CompactLog(const DeltaTable& table, Version first, Version last, bool dry_run) {
  return Report(
      [&](const StopToken& stop) { return table.CompactLog(first, last, dry_run, stop); });
}

nb::tuple DropFeature(const DeltaTable& table, const std::string& name, bool dry_run) {
  return Report([&](const StopToken& stop) { return table.DropFeature(name, dry_run, stop); });
}

nb::tuple Restore(const DeltaTable& table, nb::handle as_of, nb::handle commit) {
  const auto time = Get<std::optional<std::string>>(as_of, "timestamp");
  const AsOf past = time ? Unwrap(ParseZonedTime(*time)) : ToAsOf(as_of);
  return Report([&, options = ToCommitOptions(commit)](const StopToken& stop) {
    return table.Restore(past, options, stop);
  });
}

nb::tuple Revert(const DeltaTable& table, int64_t version, nb::handle commit) {
  return Report([&, options = ToCommitOptions(commit)](const StopToken& stop) {
    return table.Revert(version, options, stop);
  });
}

nb::tuple Clone(const DeltaTable& table, const nb::bytes& path, nb::handle record) {
  ClonePlan plan{
      Get<bool>(record, "shallow"), ToAsOf(record.attr("as_of")), {}, Get<bool>(record, "dry_run")};
  if (!record.attr("connection").is_none())
    plan.connection = ToConnection(record.attr("connection"));
  return Report(
      [&, path = FromBytes(path)](const StopToken& stop) { return table.Clone(path, plan, stop); });
}

nb::tuple ConvertPath(const nb::bytes& path, nb::handle types, bool dry_run,
                      nb::handle connection) {
  ConvertPlan plan{.dry_run = dry_run};
  const auto schema = ImportSchema(types);
  for (const auto& field : schema->fields()) plan.partition_types[field->name()] = field->type();
  return Report([&, path = FromBytes(path), connection = ToConnection(connection)](
                    const StopToken& stop) { return Convert(path, plan, connection, stop); });
}

nb::tuple Compare(const DeltaTable& table, int64_t from, Version to, const Names& keys) {
  const Interruptible call;
  Diff diff = call.Run([&] { return table.Diff({from, to, keys}, call.token()); });
  return nb::make_tuple(Printed(diff), Stream(FreedWithoutGil(std::move(diff.rows)), call));
}

nb::tuple Explain(const DeltaTable& table, nb::handle query) {
  const Interruptible call;
  return Printed(call.Run([&, options = ToQuery(query, call)] { return table.Explain(options); }));
}

nb::tuple Doctor(const DeltaTable& table) {
  return Report([&](const StopToken& stop) { return table.Doctor(stop); });
}

nb::tuple Verify(const DeltaTable& table, bool deep, bool repair, bool dry_run) {
  return Report([&](const StopToken& stop) { return table.Verify({deep, repair, dry_run}, stop); });
}

}  // namespace

void DefineUpkeep(nb::module_& module, nb::class_<DeltaTable, TableHandle>& table) {
  using namespace nb::literals;
  module.def("convert", ConvertPath);
  table.def("optimize", Optimize)
      .def("purge", Purge)
      .def("vacuum", Vacuum)
      .def("clean_log", CleanLog, "period_ms"_a.none(), "force"_a, "dry_run"_a)
      .def("compact_log", CompactLog, "from_version"_a.none(), "to_version"_a.none(), "dry_run"_a)
      .def("drop_feature", DropFeature, "name"_a, "dry_run"_a)
      .def("restore", Restore)
      .def("revert", Revert, "version"_a, "commit"_a)
      .def("clone", Clone)
      .def("diff", Compare, "v1"_a, "v2"_a.none(), "keys"_a)
      .def("explain", Explain)
      .def("doctor", Doctor)
      .def("verify", Verify, "deep"_a, "repair"_a, "dry_run"_a);
}

}  // namespace ebro::python
