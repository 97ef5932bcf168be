#pragma once

#include <cstdint>
#include <string>

#include "ebro/text.h"  // IWYU pragma: export

namespace ebro {

/// Such as "1.5 MiB".
std::string FormatBytes(int64_t bytes);

}  // namespace ebro
