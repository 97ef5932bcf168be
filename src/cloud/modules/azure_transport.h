#pragma once

#include <azure/core/http/transport.hpp>

#include "cloud/http_client.h"

namespace ebro {

/// Sends the Azure SDK's requests through `client`. The SDK's own transport keeps its connections
/// in one pool for the process, which the child of a fork would share with its parent, and it has
/// no timeout for a stalled transfer.
std::shared_ptr<Azure::Core::Http::HttpTransport> MakeAzureTransport(
    std::unique_ptr<HttpClient> client);

}  // namespace ebro
