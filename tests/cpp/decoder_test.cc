#include <random>

#include <arrow/compute/cast.h>
#include <arrow/io/file.h>
#include <arrow/io/memory.h>
#include <hwy/targets.h>
#include <parquet/arrow/writer.h>

#include "datafile/column_reader.h"
#include "datafile/file_writer.h"
#include "datafile/simd.h"
#include "support.h"

namespace ebro::testing {
namespace {

using Random = std::mt19937_64;

ArrayPtr RandomColumn(Random& random, const TypePtr& type, int64_t rows) {
  const uint64_t null_percent = std::array{0, 0, 5, 60, 100}[random() % 5];
  const uint64_t spread = ~uint64_t{0} >> (random() % 64);
  const uint64_t repeat_percent = std::array{0, 50, 99}[random() % 3];
  const auto builder = Must(arrow::MakeBuilder(type));
  uint64_t bits = 0;
  bool is_null = false;
  for (int64_t row = 0; row < rows; ++row) {
    if (random() % 100 >= repeat_percent)
      std::tie(bits, is_null) = std::pair(random() & spread, random() % 100 < null_percent);
    const auto number = static_cast<int64_t>(bits);
    std::shared_ptr<arrow::Scalar> value;
    if (is_binary_like(type->id())) {
      value = Must(arrow::MakeScalar(
          type, arrow::Buffer::FromString(std::string(bits % 7 == 0 ? bits % 150 : 0, 'x') +
                                          std::to_string(bits).substr(1))));
    } else if (is_decimal(type->id())) {
      value = std::make_shared<arrow::Decimal128Scalar>(
          arrow::Decimal128((number % 1'000'000) - 500), type);
    } else {
      value = Must(arrow::MakeScalar(type, type->id() == arrow::Type::BOOL ? number % 2 : number));
    }
    Must(is_null ? builder->AppendNull() : builder->AppendScalar(*value));
  }
  return Must(builder->Finish());
}

/// Lists, maps and structs within each other, with nulls at every level that may have them.
/// libparquet cannot write a null that hides elements.
ArrayPtr RandomNested(Random& random, int depth, int64_t rows, bool hides) {
  const uint64_t kind = depth == 0 ? 3 : random() % 3;
  if (kind == 3) {
    const std::array types = {arrow::boolean(), arrow::int64(), arrow::utf8(),
                              arrow::decimal128(38, 9)};
    return RandomColumn(random, types[random() % types.size()], rows);
  }
  const auto field_of = [&](const std::string& name, const ArrayPtr& values) {
    return arrow::field(name, values->type(), values->null_count() > 0 || random() % 2 == 0);
  };
  const ArrayPtr shape = RandomColumn(random, arrow::int8(), rows);
  if (kind == 0) {
    const arrow::ArrayVector children = {RandomNested(random, depth - 1, rows, hides),
                                         RandomNested(random, 0, rows, hides)};
    return Must(WithChildren(
        hides || depth == 1 ? *shape : *Must(MaskOf({}, rows)),
        arrow::struct_({field_of("a", children[0]), field_of("b", children[1])}), children));
  }
  std::vector<int32_t> offsets = {0};
  const uint64_t lengths = std::array{1, 2, 4, 7}[random() % 4];
  for (int64_t row = 0; row < rows; ++row)
    offsets.push_back(offsets.back() +
                      static_cast<int32_t>(shape->IsNull(row) && !hides ? 0 : random() % lengths));
  ArrayPtr elements = RandomNested(random, depth - 1, offsets.back(), hides);
  TypePtr type = arrow::list(field_of("element", elements));
  if (kind == 2) {
    type = arrow::map(arrow::int32(), field_of("value", elements));
    const auto keys = std::make_shared<arrow::Int32Array>(
        offsets.back(), arrow::Buffer::FromVector(AllRows(offsets.back())));
    elements = std::make_shared<arrow::StructArray>(type->field(0)->type(), offsets.back(),
                                                    arrow::ArrayVector{keys, elements});
  }
  return arrow::MakeArray(
      arrow::ArrayData::Make(type, rows, {shape->null_bitmap(), arrow::Buffer::FromVector(offsets)},
                             {elements->data()}, shape->null_count()));
}

/// A file from libparquet's writer, with random contents and layout.
std::pair<std::string, std::shared_ptr<arrow::Table>> RandomFile(Random& random, int64_t rows) {
  parquet::WriterProperties::Builder layout;
  layout
      .compression(std::array{arrow::Compression::SNAPPY, arrow::Compression::ZSTD,
                              arrow::Compression::UNCOMPRESSED}[random() % 3])
      ->data_page_version(random() % 2 == 0 ? parquet::ParquetDataPageVersion::V1
                                            : parquet::ParquetDataPageVersion::V2)
      ->data_pagesize(int64_t{64} << (random() % 10))
      ->write_batch_size(static_cast<int64_t>(1 + (random() % 700)))
      ->dictionary_pagesize_limit(int64_t{64} << (random() % 12));
  const bool has_index = random() % 3 != 0;
  if (!has_index) layout.disable_write_page_index();
  if (random() % 2 == 0) layout.enable_store_decimal_as_integer();
  arrow::FieldVector fields;
  arrow::ArrayVector columns;
  for (const TypePtr& type :
       {arrow::boolean(), arrow::int8(), arrow::int16(), arrow::int32(), arrow::int64(),
        arrow::float32(), arrow::float64(), arrow::utf8(), arrow::binary(), arrow::date32(),
        arrow::decimal128(7, 2), arrow::decimal128(15, 0), arrow::decimal128(38, 9),
        arrow::timestamp(arrow::TimeUnit::MICRO, "UTC")}) {
    const std::string name = "c" + std::to_string(fields.size());
    columns.push_back(RandomColumn(random, type, rows));
    fields.push_back(
        arrow::field(name, type, columns.back()->null_count() > 0 || random() % 2 == 0));
    if (random() % 2 == 0) continue;
    layout.disable_dictionary(name);
    if (is_integer(type->id()) && random() % 3 != 0)
      layout.encoding(name, Encoding::DELTA_BINARY_PACKED);
  }
  for (int depth = 1; has_index && depth <= 3; ++depth) {
    columns.push_back(RandomNested(random, depth, rows, /*hides=*/false));
    fields.push_back(arrow::field("n" + std::to_string(depth), columns.back()->type(),
                                  columns.back()->null_count() > 0 || random() % 2 == 0));
  }
  const auto sink = Must(arrow::io::BufferOutputStream::Create());
  const auto table = arrow::Table::Make(arrow::schema(fields), columns);
  Must(parquet::arrow::WriteTable(*table, arrow::default_memory_pool(), sink,
                                  (rows / 2) + 1 + static_cast<int64_t>(random() % rows),
                                  layout.build()));
  return {Must(sink->Finish())->ToString(), table};
}

RowSelection RandomSelection(Random& random, int64_t rows) {
  const auto begin = static_cast<int64_t>(random() % rows);
  RowSelection selection{{begin, begin + 1 + static_cast<int64_t>(random() % (rows - begin))}};
  if (random() % 3 == 0) return selection;
  const uint64_t one_in = uint64_t{1} << (random() % 11);
  selection.rows = RowList{0};
  for (uint32_t row = 1; row < selection.range.size(); ++row) {
    if (random() % one_in == 0) selection.rows->push_back(row);
  }
  return selection;
}

void ExpectSame(ColumnReader& reader, const ArrayPtr& all, const RowSelection& selection,
                StringLayout layout) {
  ArrayPtr expected = all->Slice(selection.range.begin, selection.range.size());
  if (selection.rows) expected = Must(TakeRows(expected, *selection.rows));
  const ArrayPtr decoded = Must(reader.Read(selection, layout));
  if (is_binary_view_like(decoded->type_id())) Must(decoded->ValidateFull());
  Must(decoded->Validate());
  const ArrayPtr actual = is_nested(decoded->type_id())
                              ? decoded
                              : Must(arrow::compute::Cast(*decoded, expected->type()));
  EXPECT_TRUE(
      actual->Equals(expected, arrow::EqualOptions().nans_equal(true).signed_zeros_equal(false)))
      << expected->Diff(*actual).substr(0, 300);
}

std::unique_ptr<ColumnReader> OwnReader(const FilePtr& file, int group, const FileField& field) {
  return (field.is_leaf() ? MakeFlatReader : MakeNestedReader)(file, group, field);
}

/// Those that were written, or else those that libparquet reads. Yields how many columns our own
/// decoder took.
int ExpectRows(const FilePtr& file, Random& random, const arrow::Table* written = nullptr) {
  int64_t first_row = 0;
  int ours = 0;
  for (int group = 0; group < file->footer().num_row_groups(); ++group) {
    std::shared_ptr<arrow::Table> expected;
    if (written != nullptr) {
      expected = written->Slice(first_row, file->footer().RowGroup(group)->num_rows());
      first_row += expected->num_rows();
    } else {
      expected = Must(file->library().ReadRowGroup(group));
    }
    const int64_t rows = expected->num_rows();
    for (int column = 0; rows > 0 && column < expected->num_columns(); ++column) {
      SCOPED_TRACE(expected->field(column)->ToString());
      ours += OwnReader(file, group, file->columns()[column]) ? 1 : 0;
      const auto reader = MakeColumnReader(file, group, file->columns()[column]);
      const ArrayPtr all = Must(Join(expected->column(column)->chunks()));
      reader->Announce({0, rows});
      for (int trial = 0; trial < 8; ++trial) {
        ExpectSame(*reader, all,
                   trial < 2 ? RowSelection{{0, rows}} : RandomSelection(random, rows),
                   trial % 2 == 0 ? StringLayout::kOffsets : StringLayout::kViews);
      }
    }
  }
  return ours;
}

Result<FilePtr> OpenBytes(const std::string& bytes) { return ParquetFile::InMemory("file", bytes); }

/// Has the vector code run on each target that this machine has, in turn.
class Decoder : public ::testing::Test {
 protected:
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }

  void UseTarget(uint64_t turn) const {
    hwy::SetSupportedTargetsForTest(targets_[turn % targets_.size()]);
  }

 private:
  const std::vector<int64_t> targets_ = simd::Targets();
};

TEST_F(Decoder, ReadsWhatLibparquetWrote) {
  for (uint64_t seed = 0; seed < 80; ++seed) {
    SCOPED_TRACE(seed);
    UseTarget(seed / 4);
    Random random(seed);
    const auto [bytes, table] = RandomFile(random, std::array{1, 65, 900, 12'000}[seed % 4]);
    const FilePtr file = Must(OpenBytes(bytes));
    ASSERT_EQ(ExpectRows(file, random, table.get()),
              file->footer().num_row_groups() * std::ssize(file->columns()));
  }
}

TEST_F(Decoder, AndLibparquetReadWhatTheEncoderWrote) {
  for (uint64_t seed = 0; seed < 120; ++seed) {
    SCOPED_TRACE(seed);
    UseTarget(seed / 4);
    Random random(seed);
    const int64_t rows = std::array{1, 65, 900, 20'000}[seed % 4];
    const auto depth = static_cast<int>(random() % 4);
    const ArrayPtr values = RandomNested(random, depth, rows + 3, /*hides=*/true)->Slice(3);
    const auto format =
        Must(FileFormat::Make(arrow::schema({arrow::field("c", values->type())}), {}));
    std::string bytes;
    FileWriter writer(format, [&](std::string_view more) {
      bytes += more;
      return Status::OK();
    });
    Must(writer.Append({rows, Must(EncodeColumn(*format, 0, arrow::ChunkedArray(values)))}));
    Must(writer.Finish());
    const FilePtr file = Must(OpenBytes(bytes));
    ASSERT_EQ(ExpectRows(file, random), 1);
    const ArrayPtr read =
        Must(OwnReader(file, 0, file->columns()[0])->Read({{0, rows}}, StringLayout::kOffsets));
    EXPECT_TRUE(Relabel(*read, values->type())->Equals(values));
  }
}

TEST_F(Decoder, YieldsValidArraysOrErrorsFromDamagedPages) {
  int errors = 0;
  for (uint64_t seed = 0; seed < 40; ++seed) {
    UseTarget(seed);
    Random random(seed);
    const std::string intact = RandomFile(random, 300).first;
    const size_t pages_end = intact.size() - Must(OpenBytes(intact))->footer().size() - 8;
    for (int trial = 0; trial < 25; ++trial) {
      std::string bytes = intact;
      for (int i = 0; i < 30; ++i)
        bytes[4 + (random() % (pages_end - 4))] = static_cast<char>(random());
      const FilePtr file = Must(OpenBytes(bytes));
      const int64_t rows = file->footer().RowGroup(0)->num_rows();
      for (const FileField& field : file->columns()) {
        const auto values = file->Guarded([&] {
          return OwnReader(file, 0, field)
              ->Read(RandomSelection(random, rows),
                     trial % 2 == 0 ? StringLayout::kOffsets : StringLayout::kViews);
        });
        errors += values.ok() ? 0 : 1;
        if (values.ok()) Must((*values)->Validate());
      }
    }
  }
  EXPECT_GT(errors, 1000);
}

using ParquetTestFiles = SharedDataTest;

TEST_F(ParquetTestFiles, DecodeAsWithLibparquet) {
  Random random(0);
  int ours = 0;
  for (const auto& path : List("parquet-files/data")) {
    if (path.extension() != ".parquet") continue;
    SCOPED_TRACE(path);
    const auto file = ParquetFile::Open(Must(Location::Parse("/", {})), path, 0);
    const auto plain = parquet::arrow::OpenFile(Must(arrow::io::ReadableFile::Open(path)),
                                                arrow::default_memory_pool());
    ASSERT_EQ(file.ok(), plain.ok());
    if (file.ok()) ours += ExpectRows(*file, random);
  }
  EXPECT_GT(ours, 200);
}

}  // namespace
}  // namespace ebro::testing
