// Writes a small table in a directory, and copies some of its rows to another: main DIRECTORY

#include <ebro/table.h>

#include <iostream>

#include <arrow/api.h>

namespace {

arrow::Status WriteOrders(const std::string& path) {
  arrow::Int64Builder builder;
  ARROW_RETURN_NOT_OK(builder.AppendValues({40, 150, 90, 300}));
  ARROW_ASSIGN_OR_RAISE(auto prices, builder.Finish());
  const auto schema = arrow::schema({arrow::field("price", arrow::int64())});
  arrow::TableBatchReader rows(arrow::Table::Make(schema, arrow::ArrayVector{prices}));
  return ebro::Write(path, rows, {.mode = ebro::WriteMode::kOverwrite}).status();
}

arrow::Result<int64_t> CopyLarge(const std::string& from, const std::string& to) {
  ARROW_ASSIGN_OR_RAISE(auto orders, ebro::DeltaTable::Open(from));
  const ebro::Sql large{"price > :least", {{"least", arrow::MakeScalar(100)}}};
  ARROW_ASSIGN_OR_RAISE(auto rows, orders.Scan({.query = {.filter = large}}));
  ARROW_ASSIGN_OR_RAISE(auto report, ebro::Write(to, *rows, {.mode = ebro::WriteMode::kOverwrite}));
  return report.rows_inserted;
}

arrow::Status Run(const std::string& directory) {
  ARROW_RETURN_NOT_OK(WriteOrders(directory + "/orders"));
  ARROW_ASSIGN_OR_RAISE(auto copied, CopyLarge(directory + "/orders", directory + "/large"));
  std::cout << "Copied " << copied << " rows.\n";
  return arrow::Status::OK();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const arrow::Status status = Run(argv[1]);
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
