#pragma once

#include "cloud/service.h"
#include "cloud/settings.h"
#include "ebro/options.h"

namespace ebro {

/// The provider whose URIs have a scheme, which is in lower case.
std::optional<Provider> ProviderOf(std::string_view scheme);

/// Loads and starts the SDK of the settings' provider. Makes no request.
Result<std::unique_ptr<Service>> ConnectService(const Settings& settings);

/// The store for a URI's authority. Calls with the same settings share one, and so its connections.
Result<std::shared_ptr<ObjectStore>> OpenCloudStore(Provider provider, std::string_view authority,
                                                    const Connection& connection);

}  // namespace ebro
