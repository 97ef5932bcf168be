#pragma once

#include <functional>
#include <optional>
#include <string>
#include <unordered_map>

#include "base/arrays.h"

namespace ebro {

/// Finds many names among the same fields, each as `FindField` would.
class FieldIndex {
 public:
  using NameOf = std::function<std::string(const arrow::Field&)>;

  explicit FieldIndex(const arrow::FieldVector& fields, const NameOf& name_of = nullptr);

  /// For a field that has been appended.
  void Add(std::string name);

  std::optional<int> Find(const std::string& name) const;
  std::optional<int> FindExactly(const std::string& name) const;

 private:
  std::unordered_map<std::string, int> exact_;
  std::unordered_map<std::string, int> folded_;
  int size_ = 0;
};

}  // namespace ebro
