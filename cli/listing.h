#pragma once

#include <arrow/builder.h>
#include <arrow/scalar.h>
#include <arrow/table.h>

#include "arguments.h"
#include "output.h"

namespace ebro::cli {

/// Builds a small result a row at a time.
class Listing {
 public:
  explicit Listing(arrow::FieldVector fields)
      : schema_(arrow::schema(std::move(fields))), columns_(schema_->num_fields()) {}

  template <typename... Values>
  void Add(Values... values) {
    size_t column = 0;
    ((columns_[column].push_back(*arrow::MakeScalar(
          schema_->field(static_cast<int>(column))->type(), Wrap(std::move(values)))),
      ++column),
     ...);
  }

  Status Print(const Arguments& arguments) const {
    arrow::ArrayVector arrays;
    for (int i = 0; i < schema_->num_fields(); ++i) {
      ARROW_ASSIGN_OR_RAISE(const auto builder, arrow::MakeBuilder(schema_->field(i)->type()));
      ARROW_RETURN_NOT_OK(builder->AppendScalars(columns_[i]));
      ARROW_ASSIGN_OR_RAISE(arrays.emplace_back(), builder->Finish());
    }
    arrow::TableBatchReader rows(arrow::Table::Make(schema_, arrays));
    return Output{arguments.format, arguments.output}.Print(rows);
  }

 private:
  static std::shared_ptr<arrow::Buffer> Wrap(std::string text) {
    return arrow::Buffer::FromString(std::move(text));
  }
  static int64_t Wrap(int64_t number) { return number; }

  std::shared_ptr<arrow::Schema> schema_;
  std::vector<arrow::ScalarVector> columns_;
};

}  // namespace ebro::cli
