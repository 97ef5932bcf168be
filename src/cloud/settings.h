#pragma once

#include <chrono>
#include <optional>

#include "ebro/definition.h"
#include "ebro/error.h"

namespace ebro {

enum class Provider : uint8_t { kS3, kAzure, kGoogle };

/// Whether an option, by any of its names, is or holds a secret, or is of use only with one.
bool IsConfidential(Provider provider, std::string_view key, std::string_view value);

/// The storage options of one provider, each under one name, whichever alias it was given by.
class Settings {
 public:
  /// With nothing set.
  explicit Settings(Provider provider) : provider_(provider) {}

  /// From a caller's options, and the environment's variables for what those leave open.
  static Result<Settings> Resolve(Provider provider, const Properties& options);

  /// With the options that a credential provider gave, in place of any other credentials.
  Result<Settings> WithCredentials(const Properties& options) const;

  Provider provider() const { return provider_; }

  /// Empty if it is not set.
  std::string operator[](std::string_view name) const;
  bool Has(std::string_view name) const { return !(*this)[name].empty(); }
  bool IsTrue(std::string_view name) const;
  std::optional<int64_t> Number(std::string_view name) const;
  std::optional<std::chrono::milliseconds> Duration(std::string_view name) const;

  /// The authorities to trust: those that were named, or else the system's. The libraries' own
  /// default is a path on the machine that built them. Empty if there are none.
  std::string certificate_file() const;

  std::chrono::milliseconds connect_timeout() const;
  /// How long a request may go without moving a byte.
  std::chrono::milliseconds stall_timeout() const;

  void Set(const std::string& name, std::string value) { values_[name] = std::move(value); }

  /// Text from an SDK or a server, without any secret of these settings.
  std::string Redact(std::string text) const;

  auto operator<=>(const Settings&) const = default;

 private:
  Status Include(const Properties& options);
  void IncludeEnvironment();
  Status Check() const;

  Provider provider_;
  Properties values_;
};

}  // namespace ebro
