#pragma once

#include <vector>

#include "cloud/settings.h"

// The storage options that there are. Their names are delta-rs's.
namespace ebro {

struct StorageOption {
  enum class Kind : uint8_t {
    kText,
    kFlag,
    kNumber,
    kDuration,
    kIdentity,  // Says whose credentials to use.
    kSecret,    // Likewise, and must never be shown.
    kHarmless,  // A workaround or tuning of delta-rs, which has nothing to act on here.
    kLock,
    kUnsupported,
  };

  Kind kind;
  /// The first is the one that `Settings` knows it by. Each may also have the provider's prefix.
  std::vector<std::string_view> names;
};

const std::vector<StorageOption>& OptionsOf(Provider provider);

/// Such as "aws_".
std::string_view PrefixOf(Provider provider);

}  // namespace ebro
