#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace ebro {

struct Token {
  enum class Kind : uint8_t { kWord, kQuotedName, kString, kNumber, kParameter, kSymbol, kEnd };

  Kind kind;
  std::string text;  // Without quotes and escapes.
  size_t position;
};

/// Splits Spark SQL into tokens. The last is `kEnd`.
Result<std::vector<Token>> Tokenize(std::string_view sql);

/// An error that shows the text at `position`.
Status SyntaxError(std::string_view sql, size_t position, std::string_view problem);

}  // namespace ebro
