#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "base/error.h"

namespace ebro {

/// The failure that `errno` describes, as "cannot <action> <path>: <reason>".
Status SystemError(std::string_view action, std::string_view path);

/// An open local file. Reads use pread, not mmap: a file cut short must not crash the process.
class Descriptor {
 public:
  static Result<Descriptor> Open(std::string path, int flags);

  static Result<Descriptor> StandardInput();

  /// A private file without a name. An empty `directory` means the system's temporary one.
  static Result<Descriptor> CreateUnnamed(const std::string& directory);

  Descriptor(Descriptor&& other) noexcept
      : number_(std::exchange(other.number_, -1)), path_(std::move(other.path_)) {}
  ~Descriptor();

  int number() const { return number_; }

  Status ReadAt(int64_t offset, std::span<uint8_t> out) const;
  Status Append(std::string_view bytes) const;
  Status Sync() const;
  /// Network file systems report failed writes only here.
  Status Close();

 private:
  Descriptor(int number, std::string path) : number_(number), path_(std::move(path)) {}

  int number_;
  std::string path_;
};

}  // namespace ebro
