#include "streams.h"

#include <nanobind/stl/optional.h>

#include "ebro/streams.h"
#include "reports.h"
#include "stream.h"

namespace ebro::python {
namespace {

SourceOptions ToSourceOptions(nb::handle record) {
  SourceOptions options{.change_feed = Get<bool>(record, "change_feed"),
                        .skip_change_commits = Get<bool>(record, "skip_change_commits"),
                        .allow_schema_changes = Get<bool>(record, "allow_schema_changes"),
                        .columns = Get<std::optional<std::vector<std::string>>>(record, "columns"),
                        .filter = FilterIfAny(record.attr("filter"))};
  if (!record.attr("start").is_none()) options.start = ToAsOf(record.attr("start"));
  options.max_files = Get<std::optional<int64_t>>(record, "max_files").value_or(options.max_files);
  options.max_bytes = Get<std::optional<int64_t>>(record, "max_bytes").value_or(options.max_bytes);
  return options;
}

SinkOptions ToSinkOptions(nb::handle record) {
  return {Get<std::string>(record, "name"), Get<WritePlan>(record, "plan"),
          ToChangesPlan(record.attr("upsert"))};
}

DeltaSource OpenSource(const nb::bytes& path, nb::handle record, nb::handle connection) {
  const Interruptible call;
  return call.Run([&, path = FromBytes(path), options = ToSourceOptions(record),
                   connection = ToConnection(connection)] {
    return DeltaSource::Open(path, options, connection, call.token());
  });
}

std::string Start(const DeltaSource& source) {
  const Interruptible call;
  return call.Run([&] { return source.Start(call.token()); }).ToJson();
}

nb::tuple ReadBatch(const DeltaSource& source, const std::string& offset) {
  const Interruptible call;
  SourceBatch batch = call.Run(
      [&, from = Unwrap(SourceOffset::Parse(offset))] { return source.Read(from, call.token()); });
  return nb::make_tuple(Stream(FreedWithoutGil(std::move(batch.rows)), call), batch.files,
                        batch.next.ToJson(), batch.is_caught_up);
}

DeltaSink OpenSink(const nb::bytes& path, nb::handle record, nb::handle connection) {
  return Interruptible().Run([path = FromBytes(path), options = ToSinkOptions(record),
                              connection = ToConnection(connection)] {
    return DeltaSink::Open(path, options, connection);
  });
}

std::optional<Description> DescribeTarget(const DeltaSink& sink) {
  const Interruptible call;
  return call.Run([&] { return sink.Describe(call.token()); });
}

nb::object LastCheckpoint(const DeltaSink& sink) {
  const Interruptible call;
  const auto last = call.Run([&] { return sink.LastCheckpoint(call.token()); });
  return last ? nb::object(nb::make_tuple(last->batch_id, last->json)) : nb::none();
}

nb::tuple WriteBatch(const DeltaSink& sink, nb::handle data, nb::handle record) {
  const SinkCheckpoint checkpoint{Get<int64_t>(record, "batch_id"),
                                  Get<std::string>(record, "json")};
  if (!data.is_none())
    return WriteData(data, [&](const Data& rows, const StopToken& stop) {
      return sink.Write(rows, checkpoint, stop);
    });
  const Interruptible call;
  return FromReport(call.Run([&] { return sink.Write(std::nullopt, checkpoint, call.token()); }));
}

nb::tuple FollowTable(const nb::bytes& source, const nb::bytes& target, nb::handle record) {
  const Interruptible call;
  FollowOptions options{ToSourceOptions(record.attr("source")), ToSinkOptions(record.attr("sink")),
                        ToConnection(record.attr("connection"))};
  if (!record.attr("target_connection").is_none())
    options.target_connection = ToConnection(record.attr("target_connection"));
  const nb::object transform = record.attr("transform");
  const nb::object go_on = record.attr("go_on");
  options.go_on = [&](bool is_caught_up) {
    return call.CallBack([&] { return nb::cast<bool>(go_on(is_caught_up)); });
  };
  if (!transform.is_none()) {
    options.transform = [&](const Reader& rows, const DeltaSink& target) -> Result<Reader> {
      ARROW_ASSIGN_OR_RAISE(arrow::RecordBatchVector batches, rows->ToRecordBatches());
      return call.CallBack([&] {
        const nb::object made =
            transform(Stream(ReaderOf(std::move(batches), rows->schema())), DeltaSink(target));
        return made.is_none() ? nullptr : ImportStream(made);
      });
    };
  }
  return Printed(call.Run([&, from = FromBytes(source), to = FromBytes(target)] {
    return Follow(from, to, options, call.token());
  }));
}

}  // namespace

void DefineStreams(nb::module_& module) {
  module.def("follow", FollowTable);
  nb::class_<DeltaSource>(module, "Source")
      .def_static("open", OpenSource)
      .def("start", Start)
      .def("read", ReadBatch);
  nb::class_<DeltaSink>(module, "Sink")
      .def_static("open", OpenSink)
      .def("describe", DescribeTarget)
      .def("last_checkpoint", LastCheckpoint)
      .def("write", WriteBatch, nb::arg("data").none(), nb::arg("checkpoint"));
}

}  // namespace ebro::python
