#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/arrays.h"
#include "ingest/spellings.h"

namespace ebro {

/// What the values of a column of text have shown about it so far.
struct Survey {
  /// Where a value comes from, which limits what it can be.
  enum class Origin : uint8_t { kCell, kJsonString, kJsonToken };

  void Add(std::string_view text, Origin origin);
  void Add(const Survey& other);

  /// The survey of a member of objects, or with an empty name of the elements of arrays.
  Survey& Child(std::string_view child_name);
  const Survey* Find(std::string_view child_name) const;

  /// The narrowest type that damages no value, with numbers read by a decimal mark. Void if
  /// there was no value.
  TypePtr FlatType(char mark) const;

  bool only_objects() const { return has_objects && !has_arrays && !has_text; }
  bool only_arrays() const { return has_arrays && !has_objects && !has_text; }

  struct Numbers {
    bool possible = true;
    bool are_codes = false;
    bool are_integers = true;
    bool fit_int64 = true;
    bool fit_double = true;
    bool have_exponents = false;
    int whole_digits = 0;
    int fraction_digits = 0;
  };

  std::string name;
  std::vector<Survey> children;
  mutable size_t next_child = 0;  // They are mostly asked for in their order.
  bool has_objects = false;
  bool has_arrays = false;
  bool has_text = false;    // Anything flat, even a word that may mean null.
  bool has_values = false;  // Anything flat but those.

  bool may_be_truths = true;
  std::array<Numbers, 2> numbers;  // With '.' and with ',' as the decimal mark.
  std::string ambiguous_number;    // One that the two read differently.
  std::array<bool, kDateOrders> date_orders = {true, true, true};
  std::string ambiguous_date;
  bool has_times = false;
  std::string total_label;  // A cell such as "Total", which counts for no type.
};

}  // namespace ebro
