#pragma once

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "ebro/report_text.h"
#include "options.h"

// What calls report, on its way to Python.
namespace ebro::python {

/// A report crosses as the command line prints it: as JSON, and as text.
nb::tuple Printed(const auto& report) {
  return nb::make_tuple(python::ToText(ToJson(report)), python::ToText(ebro::ToText(report)));
}

inline nb::tuple FromReport(const WriteReport& report) {
  return nb::make_tuple(report.version, report.rows_inserted, report.rows_updated,
                        report.rows_deleted, report.files_added, report.files_removed,
                        report.skipped, nb::tuple(nb::cast(report.schema_changes)),
                        report.files_masked);
}

/// `data` is an Arrow stream, or the record that describes files.
template <typename Write>
nb::tuple WriteData(nb::handle data, Write write) {
  const Interruptible call;
  const Reader rows = nb::hasattr(data, "__arrow_c_stream__") ? ImportStream(data) : nullptr;
  const Data source = rows ? Data(*rows) : Data(ToFileSource(data));
  return FromReport(call.Run([&] { return write(source, call.token()); }));
}

}  // namespace ebro::python
