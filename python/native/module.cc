#include <arrow/array.h>
#include <arrow/table.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "appender.h"
#include "bridge.h"
#include "catalog.h"
#include "ebro/text.h"
#include "ebro/variant.h"
#include "jobs.h"
#include "options.h"
#include "reports.h"
#include "stream.h"
#include "streams.h"
#include "upkeep.h"

namespace ebro::python {
namespace {

DeltaTable Open(const nb::bytes& path, nb::handle as_of, nb::handle connection) {
  const Interruptible call;
  const OpenOptions options{ToAsOf(as_of), ToConnection(connection), call.token()};
  return call.Run([&, path = FromBytes(path)] { return DeltaTable::Open(path, options); });
}

DeltaTable Create(const nb::bytes& path, nb::handle schema, const WritePlan& plan,
                  nb::handle connection) {
  const Interruptible call;
  return call.Run([&, path = FromBytes(path), schema = ImportSchema(schema),
                   connection = ToConnection(connection)] {
    return DeltaTable::Create(path, schema, plan, connection, call.token());
  });
}

nb::tuple WriteToPath(const nb::bytes& path, nb::handle data, const WritePlan& plan,
                      nb::handle connection) {
  return WriteData(data, [&, path = FromBytes(path), connection = ToConnection(connection)](
                             const Data& rows, const StopToken& stop) {
    return Write(path, rows, plan, connection, stop);
  });
}

nb::tuple WriteToTable(const TableHandle& table, nb::handle data, const WritePlan& plan) {
  return WriteData(
      data, [&](const Data& rows, const StopToken& stop) { return table.Write(rows, plan, stop); });
}

nb::tuple Delete(const TableHandle& table, nb::handle where, nb::handle commit) {
  const Interruptible call;
  return FromReport(call.Run([&, where = ToFilter(where), options = ToCommitOptions(commit)] {
    return table.Delete(where, options, call.token());
  }));
}

nb::tuple Update(const TableHandle& table, nb::handle update, nb::handle commit) {
  const Interruptible call;
  return FromReport(call.Run([&, plan = ToUpdatePlan(update), options = ToCommitOptions(commit)] {
    return table.Update(plan, options, call.token());
  }));
}

nb::tuple Merge(const TableHandle& table, nb::handle data, nb::handle merge, nb::handle commit) {
  return WriteData(data, [&, plan = ToMergePlan(merge), options = ToCommitOptions(commit)](
                             const Data& rows, const StopToken& stop) {
    return table.Merge(rows, plan, options, stop);
  });
}

nb::tuple MergeKeyed(const TableHandle& table, nb::handle data, nb::handle merge,
                     nb::handle commit) {
  return WriteData(data, [&, plan = ToKeyedMergePlan(merge), options = ToCommitOptions(commit)](
                             const Data& rows, const StopToken& stop) {
    return table.MergeKeyed(rows, plan, options, stop);
  });
}

nb::tuple ApplyChanges(const TableHandle& table, nb::handle data, nb::handle changes,
                       nb::handle commit) {
  return WriteData(data, [&, plan = ToChangesPlan(changes), options = ToCommitOptions(commit)](
                             const Data& rows, const StopToken& stop) {
    return table.ApplyChanges(rows, plan, options, stop);
  });
}

DeltaTable Pin(const DeltaTable& table) {
  const Interruptible call;
  return call.Run([&] { return table.Pin(call.token()); });
}

Transaction Begin(const DeltaTable& table, nb::handle commit) {
  const Interruptible call;
  return call.Run(
      [&, options = ToCommitOptions(commit)] { return table.Begin(options, call.token()); });
}

nb::tuple Commit(const Transaction& transaction) {
  const Interruptible call;
  return FromReport(call.Run([&] { return transaction.Commit(call.token()); }));
}

nb::tuple Alter(const DeltaTable& table, const nb::list& changes,
                std::optional<int64_t> if_version) {
  std::vector<Alteration> alterations;
  for (const nb::handle change : changes) alterations.push_back(ToAlteration(change));
  const Interruptible call;
  return FromReport(call.Run([&] { return table.Alter(alterations, if_version, call.token()); }));
}

/// Converts the only column of each batch of a stream.
template <auto kConvert>
Stream ConvertColumn(nb::handle data, const std::shared_ptr<arrow::DataType>& type) {
  const auto schema = arrow::schema({arrow::field("", type)});
  arrow::RecordBatchVector batches = Unwrap(ImportStream(data)->ToRecordBatches());
  return Stream(Interruptible().Run([&]() -> Result<Reader> {
    arrow::RecordBatchVector converted;
    for (const auto& batch : batches) {
      ARROW_ASSIGN_OR_RAISE(auto values, kConvert(*batch->column(0)));
      converted.push_back(arrow::RecordBatch::Make(schema, batch->num_rows(), {std::move(values)}));
    }
    return arrow::RecordBatchReader::Make(std::move(converted), schema);
  }));
}

Description Describe(const TableHandle& table) {
  const Interruptible call;
  return call.Run([&] { return table.Describe(call.token()); });
}

Stream Scan(const TableHandle& table, nb::handle scan) {
  const Interruptible call;
  return Stream(FreedWithoutGil(call.Run(
                    [&, options = ToScanOptions(scan, call)] { return table.Scan(options); })),
                call);
}

/// Reads everything before Python sees any of it, so that a failure keeps its type.
Stream Read(const TableHandle& table, nb::handle scan) {
  const Interruptible call;
  return Stream(call.Run([&, options = ToScanOptions(scan, call)]() -> Result<Reader> {
    ARROW_ASSIGN_OR_RAISE(const auto rows, table.Read(options));
    return std::make_shared<arrow::TableBatchReader>(rows);
  }));
}

int64_t Count(const TableHandle& table, nb::handle query) {
  const Interruptible call;
  return call.Run([&, options = ToQuery(query, call)] { return table.Count(options); });
}

nb::list Files(const TableHandle& table, nb::handle query) {
  const Interruptible call;
  const auto files = call.Run([&, options = ToQuery(query, call)] { return table.Files(options); });
  nb::list names;
  for (int64_t i = 0; i < files->length(); ++i) names.append(ToText(files->GetView(i)));
  return names;
}

Stream ScanChanges(const DeltaTable& table, nb::handle feed) {
  const Interruptible call;
  return Stream(FreedWithoutGil(call.Run([&, options = ToFeedOptions(feed, call)] {
                  return table.ScanChanges(options);
                })),
                call);
}

nb::list AddedFiles(const DeltaTable& table, nb::handle start, nb::handle end) {
  const Interruptible call;
  nb::list names;
  for (const std::string& name : call.Run([&, range = ToCommitRange(start, end)] {
         return table.AddedFiles(range, call.token());
       }))
    names.append(ToText(name));
  return names;
}

nb::list History(const DeltaTable& table, std::optional<int64_t> limit) {
  const Interruptible call;
  nb::list entries;
  for (const HistoryEntry& entry : call.Run([&] { return table.History(limit, call.token()); })) {
    entries.append(nb::make_tuple(entry.version, entry.timestamp_ms, entry.commit_info));
  }
  return entries;
}

int64_t Checkpoint(const DeltaTable& table) {
  const Interruptible call;
  return call.Run([&] { return table.Checkpoint(call.token()); });
}

}  // namespace

NB_MODULE(_native, module) {
  // Daemon threads and module globals may rightly hold objects at exit.
  nb::set_leak_warnings(false);
  module.attr("version") = EBRO_VERSION;
  module.def("make_engine", MakeEngine)
      .def("open", Open)
      .def("create", Create)
      .def("write", WriteToPath)
      .def("without_secrets",
           [](const nb::bytes& path, Properties options) {
             return WithoutSecrets(FromBytes(path), std::move(options));
           })
      .def("finish_background_work", FinishBackgroundWork,
           nb::call_guard<nb::gil_scoped_release>());

  module.def("variant_from_json", [](nb::handle texts) {
    return ConvertColumn<VariantsFromJson>(texts, VariantType());
  });
  module.def("variant_to_json", [](nb::handle values) {
    return ConvertColumn<VariantsToJson>(values, arrow::utf8());
  });
  module.def("type_name",
             [](nb::handle holder) { return TypeToText(*ImportSchema(holder)->field(0)->type()); });
  module.def("parse_type", [](const std::string& text) {
    return Stream(ReaderOf({}, arrow::schema({arrow::field("", Unwrap(ParseType(text)))})));
  });

  nb::class_<WritePlan>(module, "Plan")
      .def_static("of", ToWritePlan)
      .def_prop_ro("appends", [](const WritePlan& it) { return it.mode == WriteMode::kAppend; })
      .def_prop_ro("keeps_schema",
                   [](const WritePlan& it) {
                     return it.mode == WriteMode::kAppend || it.mode == WriteMode::kOverwrite;
                   })
      .def_static("parse",
                  [](const std::string& json) { return Unwrap(WritePlan::Deserialize(json)); })
      .def("serialize", [](const WritePlan& plan) { return Unwrap(plan.Serialize()); });

  const nb::class_<Engine> engine(module, "Engine");

  nb::class_<Stream>(module, "Stream")
      .def("empty", &Stream::Empty)
      .def("next", &Stream::Next)
      .def("rest", &Stream::Rest)
      .def("close", &Stream::Close)
      .def("__arrow_c_stream__", &Stream::Export, nb::arg("requested_schema") = nb::none());

  nb::class_<Description>(module, "Description")
      .def_ro("version", &Description::version)
      .def_ro("domain_metadata", &Description::domain_metadata)
      .def("no_rows", [](const Description& it) { return Stream(ReaderOf({}, it.schema)); })
      .def("protocol",
           [](const Description& description) {
             const Protocol& it = description.protocol;
             return nb::make_tuple(it.min_reader_version, it.min_writer_version, it.reader_features,
                                   it.writer_features);
           })
      .def("metadata", [](const Description& description) {
        const Metadata& it = description.metadata;
        return nb::make_tuple(it.id, it.name, it.description, it.partition_columns, it.properties,
                              it.created_time_ms, description.clustering_columns);
      });

  nb::class_<TableHandle>(module, "Handle")
      .def_prop_ro("location", [](const TableHandle& it) { return ToText(it.location()); })
      .def("describe", Describe)
      .def("scan", Scan)
      .def("read", Read)
      .def("count", Count)
      .def("files", Files)
      .def("write", WriteToTable)
      .def("delete", Delete)
      .def("update", Update)
      .def("merge", Merge)
      .def("merge_keyed", MergeKeyed)
      .def("apply_changes", ApplyChanges);
  nb::class_<Transaction, TableHandle>(module, "Transaction")
      .def("commit", Commit)
      .def("rollback", &Transaction::Rollback, nb::call_guard<nb::gil_scoped_release>());
  nb::class_<DeltaTable, TableHandle> table(module, "Table");
  table.def("history", History, nb::arg("limit").none())
      .def("scan_changes", ScanChanges)
      .def("added_files", AddedFiles)
      .def("begin", Begin)
      .def("pin", Pin)
      .def("alter", Alter, nb::arg("changes"), nb::arg("if_version").none())
      .def("checkpoint", Checkpoint);

  DefineUpkeep(module, table);
  DefineAppender(module);
  DefineStreams(module);
  DefineCatalog(module);
  DefineJobs(module);
}

}  // namespace ebro::python
