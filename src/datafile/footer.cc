#include "datafile/footer.h"

#include <list>
#include <mutex>

#include <arrow/buffer.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/schema.h>

#include "base/byte_buffer.h"
#include "base/per_process.h"
#include "datafile/thrift_limits.h"

namespace ebro {
namespace {

using FooterPtr = std::shared_ptr<const Footer>;

class RecentFooters {
 public:
  /// A small one is soon parsed, and a parsed one takes about ten times its size.
  static bool Suits(int64_t size) { return size >= 4 << 10 && size <= kMostBytes / 4; }

  FooterPtr Find(const arrow::Buffer& bytes) {
    std::lock_guard lock(mutex_);
    const auto found =
        std::ranges::find_if(entries_, [&](const auto& it) { return it.first->Equals(bytes); });
    if (found == entries_.end()) return nullptr;
    entries_.splice(entries_.begin(), entries_, found);
    return found->second;
  }

  void Keep(BufferPtr bytes, FooterPtr footer) {
    decltype(entries_) dropped;  // After the lock is gone.
    std::lock_guard lock(mutex_);
    entries_.emplace_front(std::move(bytes), std::move(footer));
    for (bytes_ += entries_.front().first->size(); bytes_ > kMostBytes;) {
      bytes_ -= entries_.back().first->size();
      dropped.splice(dropped.end(), entries_, std::prev(entries_.end()));
    }
  }

 private:
  static constexpr int64_t kMostBytes = 2 << 20;

  std::mutex mutex_;
  std::list<std::pair<BufferPtr, FooterPtr>> entries_;  // The last used comes first.
  int64_t bytes_ = 0;
};

/// libparquet drops the bounds of floats in IEEE 754 total order, which deltalake writes. Like
/// those in the type's own order, they hold for every value but NaN.
void AcceptTotalOrderOfFloats(const parquet::SchemaDescriptor& schema) {
  std::vector<parquet::ColumnOrder> orders;
  for (int leaf = 0; leaf < schema.num_columns(); ++leaf) {
    const parquet::ColumnDescriptor& column = *schema.Column(leaf);
    const bool is_float = column.physical_type() == parquet::Type::FLOAT ||
                          column.physical_type() == parquet::Type::DOUBLE;
    const bool is_unknown = column.column_order().get_order() == parquet::ColumnOrder::UNKNOWN;
    orders.push_back(is_float && is_unknown ? parquet::ColumnOrder::type_defined_
                                            : column.column_order());
  }
  const_cast<parquet::SchemaDescriptor&>(schema).updateColumnOrders(orders);
}

Result<FooterPtr> Parse(const arrow::Buffer& bytes) {
  Footer footer{
      parquet::FileMetaData::Make(bytes.data(), bytes.size(), ThriftLimits(bytes.size()))};
  const parquet::FileMetaData& metadata = *footer.metadata;
  AcceptTotalOrderOfFloats(*metadata.schema());
  // The table's schema decides the types, not what some writer had in memory. libparquet has no
  // option to ignore this entry.
  if (const auto& entries = metadata.key_value_metadata()) {
    footer.writer_schema = entries->Get("ARROW:schema").ValueOr("");
    std::ignore = std::const_pointer_cast<arrow::KeyValueMetadata>(entries)->Delete("ARROW:schema");
    footer.has_julian_dates =
        entries->Contains("org.apache.spark.legacyDateTime") ||
        entries->Get("org.apache.spark.version").ValueOr("").starts_with("2.");
  }
  for (int group = 0; group < metadata.num_row_groups(); ++group) {
    const int64_t rows = metadata.RowGroup(group)->num_rows();
    if (rows < 0 || rows > INT32_MAX)
      return Error(ErrorCode::kCorruptTable, "a row group claims {} rows", rows);
    footer.rows += rows;
  }
  if (footer.rows < metadata.num_rows())
    return Error(ErrorCode::kCorruptTable, "its row groups hold fewer rows than it claims");
  return std::make_shared<const Footer>(std::move(footer));
}

}  // namespace

Result<FooterPtr> Footer::Read(arrow::io::RandomAccessFile& file, int64_t size) {
  constexpr int64_t kEnding = 8;  // The footer's size, and the magic word.
  ARROW_ASSIGN_OR_RAISE(const BufferPtr ending,
                        file.ReadAt(std::max<int64_t>(0, size - kEnding), kEnding));
  if (std::string_view(*ending).ends_with("PARE"))
    return Error(ErrorCode::kUnsupportedFeature, "it is encrypted");
  if (ending->size() < kEnding || !std::string_view(*ending).ends_with("PAR1"))
    return Error(ErrorCode::kCorruptTable,
                 "it does not end as a Parquet file does, and may be cut short");
  const int64_t length = Load<uint32_t>(ending->data());
  if (length > size - kEnding)
    return Error(ErrorCode::kCorruptTable, "its footer is larger than itself");
  ARROW_ASSIGN_OR_RAISE(BufferPtr bytes, file.ReadAt(size - kEnding - length, length));
  // The footer of a file in memory would keep all of it there.
  if (!RecentFooters::Suits(length) || file.supports_zero_copy()) return Parse(*bytes);

  // Never destroyed: other threads may still use it while the process exits.
  static auto& recent = *new PerProcess<RecentFooters>();
  if (FooterPtr known = recent->Find(*bytes)) return known;
  ARROW_ASSIGN_OR_RAISE(FooterPtr footer, Parse(*bytes));
  recent->Keep(std::move(bytes), footer);
  return footer;
}

}  // namespace ebro
