#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <arrow/type_fwd.h>

#include "base/error.h"

// Flat values to and from text, as Spark's casts spell them.
namespace ebro {

/// Formats a non-null value.
std::string FormatValue(const arrow::Array& values, int64_t row);

/// Formats as Java does: "1.0", "1.0E10", "NaN", "-Infinity".
std::string FormatFloat(double value);
std::string FormatFloat(float value);

/// An exact decimal without an exponent.
std::string FormatDecimal(const arrow::Decimal128& unscaled, int scale);

/// Parses any decimal or scientific notation, rounding half up to the type's scale.
std::optional<arrow::Decimal128> ParseDecimal(std::string_view text,
                                              const arrow::DecimalType& type);

/// Appends the value that `text` spells. Yields false, and appends nothing, if the builder's type
/// has no such value.
Result<bool> AppendParsed(arrow::ArrayBuilder& builder, std::string_view text);

bool IsValidUtf8(std::string_view text);
bool IsValidUtf8(const arrow::StringArray& strings);

/// Whether a byte of UTF-8 is the first of its character.
constexpr bool StartsCharacter(char byte) { return (byte & 0xC0) != 0x80; }

/// The first `characters` characters of UTF-8 text, or all of it.
std::string_view Utf8Prefix(std::string_view text, int64_t characters);

/// Lower-cases a name for comparison: names are equal regardless of letter case.
std::string FoldCase(std::string_view name);

}  // namespace ebro
