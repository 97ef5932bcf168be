#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <variant>

namespace ebro {

/// The least and greatest of some values. Integers, decimals, dates, timestamps and Booleans are
/// all held as the integer that they are stored as.
struct ValueRange {
  using Value = std::variant<__int128, double, std::string>;

  void Include(const ValueRange& other);

  bool usable() const { return !empty && !unknown; }

  Value min;
  Value max;
  bool empty = true;
  bool unknown = false;  // As when a NaN is among the values.
};

/// A short string that is not above `text`; unset if `text` is not UTF-8.
std::optional<std::string> ShortLowerBound(std::string_view text, int64_t characters);

/// A short string that is not below `text`, made as Spark makes it; unset if there is none.
std::optional<std::string> ShortUpperBound(std::string_view text, int64_t characters);

}  // namespace ebro
