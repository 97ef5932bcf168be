#pragma once

#include "cloud/client.h"
#include "ebro/options.h"

namespace ebro {

/// A provider's buckets as a store, whose paths start with the authority of their URI. It makes no
/// request until it is used.
std::shared_ptr<ObjectStore> MakeCloudStore(
    Settings settings, CredentialProvider credentials,
    const Surroundings& surroundings = Surroundings::Real());

}  // namespace ebro
