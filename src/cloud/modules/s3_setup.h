#pragma once

#include <aws/core/auth/AWSCredentialsProvider.h>
#include <aws/core/client/ClientConfiguration.h>

#include "cloud/settings.h"

// From storage options to what AWS's clients are made of.
namespace ebro {

/// Starts the SDK if need be. The clients that use it do not retry.
Result<Aws::Client::ClientConfiguration> ConfigureAws(const Settings& settings);

Result<std::shared_ptr<Aws::Auth::AWSCredentialsProvider>> FindAwsCredentials(
    const Settings& settings, const Aws::Client::ClientConfiguration& configuration);

}  // namespace ebro
