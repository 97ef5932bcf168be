#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <arrow/compute/api_scalar.h>
#include <arrow/scalar.h>

#include "base/value_text.h"
#include "expr/functions.h"

namespace ebro {
namespace {

namespace compute = arrow::compute;
using Text = std::string_view;

int32_t CharacterCount(Text text) {
  return static_cast<int32_t>(std::ranges::count_if(text, StartsCharacter));
}

/// Positions count from 1, or back from the end if negative.
Text Substring(Text text, int32_t position, int32_t length) {
  int64_t start = std::max<int64_t>(0, position - int64_t{1});
  if (position < 0) start = CharacterCount(text) + int64_t{position};
  const Text head = Utf8Prefix(text, start + length);
  return head.substr(Utf8Prefix(head, start).size());
}

Result<std::string> Pad(bool left, Text text, int32_t length, Text padding) {
  constexpr int32_t kLongest = 1 << 20;
  if (length > kLongest)
    return Error(ErrorCode::kInvalidExpression, "cannot pad to more than {} characters", kLongest);
  const int64_t missing = int64_t{length} - CharacterCount(text);
  if (missing <= 0 || CharacterCount(padding) == 0) return std::string(Utf8Prefix(text, length));
  std::string filler;
  for (int64_t filled = 0; filled < missing; filled += CharacterCount(padding)) filler += padding;
  filler.resize(Utf8Prefix(filler, missing).size());
  return left ? filler.append(text) : filler.insert(0, text);
}

Result<Text> SplitPart(Text text, Text separator, int32_t part) {
  if (part == 0) return Error(ErrorCode::kInvalidExpression, "parts count from 1");
  std::vector<Text> parts = {text};
  if (!separator.empty()) parts = absl::StrSplit(text, separator);
  const int64_t index = part > 0 ? part - 1 : std::ssize(parts) + part;
  return index >= 0 && index < std::ssize(parts) ? parts[index] : Text();
}

int32_t Position(Text text, Text sought) {
  const size_t found = text.find(sought);
  return found == Text::npos ? 0 : CharacterCount(text.substr(0, found)) + 1;
}

/// A function whose last argument may be left out.
Function WithDefault(size_t arity, const std::string& full_name, const ScalarPtr& fallback) {
  return {arity - 1, arity, [=](Args args) {
            if (args.size() < arity) args.push_back(Bound::Literal(fallback));
            return BindCall(full_name, std::move(args));
          }};
}

/// Lets pruning know that the test holds only for text with a prefix.
Result<Bound> Matcher(Bound text, const std::string& function, const std::string& pattern,
                      bool ignore_case, const std::string& prefix) {
  const auto options = std::make_shared<compute::MatchSubstringOptions>(pattern, ignore_case);
  ARROW_ASSIGN_OR_RAISE(Bound test, MakeCall(arrow::boolean(), ArgsOf(std::move(text)),
                                             ArrowKernel(function, options)));
  if (!test.is_literal() && !prefix.empty()) {
    test.op = Bound::Op::kHasPrefix;
    test.value = arrow::Datum(prefix);
  }
  return test;
}

bool IsNullLiteral(const Bound& value) {
  return value.is_literal() && !value.value.scalar()->is_valid;
}

Result<Bound> BindLike(bool ignore_case, Args args) {
  ARROW_RETURN_NOT_OK(CoerceAll(args, {arrow::utf8()}));
  if (IsNullLiteral(args[1])) return Bound::Literal(arrow::MakeNullScalar(arrow::boolean()));
  ARROW_ASSIGN_OR_RAISE(const std::string pattern, LiteralText(args[1]));
  ARROW_ASSIGN_OR_RAISE(const std::string escape,
                        args.size() == 3 ? LiteralText(args[2]) : std::string("\\"));
  if (escape.size() != 1)
    return Error(ErrorCode::kInvalidExpression, "the escape must be one ASCII character");

  // The pattern is literal runs between wildcards. Most have a test that is quicker than a regex.
  std::vector<std::string> runs(1);
  std::string wildcards;
  std::string regex = "(?s)^";
  for (size_t i = 0; i < pattern.size(); ++i) {
    if (pattern[i] == escape[0]) {
      ++i;
      if (i == pattern.size() || !(escape + "%_").contains(pattern[i])) {
        return Error(ErrorCode::kInvalidExpression, "'{}' in the pattern '{}' escapes nothing",
                     escape, pattern);
      }
    } else if (pattern[i] == '%' || pattern[i] == '_') {
      wildcards += pattern[i];
      regex += pattern[i] == '%' ? ".*" : ".";
      runs.emplace_back();
      continue;
    }
    runs.back() += pattern[i];
    const auto byte = static_cast<uint8_t>(pattern[i]);
    regex += byte < 0x80 ? fmt::format("\\x{:02x}", byte) : std::string(1, pattern[i]);
  }
  const std::string prefix = ignore_case ? "" : runs[0];
  const auto match = [&](const char* function, const std::string& text) {
    return Matcher(std::move(args[0]), function, text, ignore_case, prefix);
  };
  if (wildcards == "%" && runs[1].empty()) return match("starts_with", runs[0]);
  if (wildcards == "%" && runs[0].empty()) return match("ends_with", runs[1]);
  if (wildcards == "%%" && runs[0].empty() && runs[2].empty())
    return match("match_substring", runs[1]);
  return match("match_substring_regex", regex + "$");
}

Result<Bound> BindRlike(Args args) {
  ARROW_RETURN_NOT_OK(CoerceAll(args, {arrow::utf8()}));
  if (IsNullLiteral(args[1])) return Bound::Literal(arrow::MakeNullScalar(arrow::boolean()));
  ARROW_ASSIGN_OR_RAISE(const std::string pattern, LiteralText(args[1]));
  // Trying it on a constant reports a bad pattern even if the table has no rows.
  ARROW_RETURN_NOT_OK(Matcher(args[1], "match_substring_regex", pattern, false, ""));
  return Matcher(std::move(args[0]), "match_substring_regex", pattern, false, "");
}

Result<Bound> BindStartsWith(Args args) {
  ARROW_RETURN_NOT_OK(CoerceAll(args, {arrow::utf8()}));
  if (const auto prefix = LiteralText(args[1]); prefix.ok()) {
    return Matcher(std::move(args[0]), "starts_with", *prefix, false, *prefix);
  }
  return MakeCall(
      arrow::boolean(), std::move(args),
      RowKernel(arrow::boolean(), [](Text text, Text prefix) { return text.starts_with(prefix); }));
}

Result<Bound> BindConcat(Args args) {
  ARROW_RETURN_NOT_OK(CoerceAll(args, {arrow::utf8()}));
  args.push_back(Bound::Literal(arrow::MakeScalar("")));
  return MakeCall(arrow::utf8(), std::move(args), ArrowKernel("binary_join_element_wise"));
}

/// Skips null values, and is null only for a null separator.
Result<Bound> BindConcatWs(Args args) {
  ARROW_RETURN_NOT_OK(CoerceAll(args, {arrow::utf8()}));
  const Bound separator = args[0];
  for (Bound& value : std::span(args).subspan(1)) {
    ARROW_ASSIGN_OR_RAISE(value, BindConcat(ArgsOf(separator, std::move(value))));
    ARROW_ASSIGN_OR_RAISE(
        value,
        BindCall("coalesce", ArgsOf(std::move(value), Bound::Literal(arrow::MakeScalar("")))));
  }
  args.erase(args.begin());
  ARROW_ASSIGN_OR_RAISE(Bound joined, BindConcat(std::move(args)));
  return MakeCall(arrow::utf8(), ArgsOf(std::move(joined), separator),
                  RowKernel(arrow::utf8(), [](Text text, Text leading) {
                    return text.substr(std::min(text.size(), leading.size()));
                  }));
}

Result<Bound> BindLength(Args args) {
  const bool binary = args[0].type->id() == arrow::Type::BINARY;
  if (!binary) ARROW_RETURN_NOT_OK(CoerceAll(args, {arrow::utf8()}));
  return MakeCall(arrow::int32(), std::move(args),
                  ArrowKernel(binary ? "binary_length" : "utf8_length"));
}

}  // namespace

void AddStringFunctions(FunctionTable& table) {
  const TypePtr& text = arrow::utf8();
  const TypePtr& number = arrow::int32();
  const auto space = std::make_shared<compute::TrimOptions>(" ");
  table.Add("like", {2, 3, std::bind_front(BindLike, false)});
  table.Add("ilike", {2, 3, std::bind_front(BindLike, true)});
  table.Add("rlike,regexp,regexp_like", {2, 2, BindRlike});
  table.Add("startswith", {2, 2, BindStartsWith});
  table.Add("concat", {1, Function::kMany, BindConcat});
  table.Add("concat_ws", {2, Function::kMany, BindConcatWs});
  table.Add("length,len,char_length,character_length", {1, 1, BindLength});
  table.Add("octet_length", {arrow::binary()}, number, ArrowKernel("binary_length"));
  table.Add("upper,ucase", {text}, text, ArrowKernel("utf8_upper"));
  table.Add("lower,lcase", {text}, text, ArrowKernel("utf8_lower"));
  table.Add("reverse", {text}, text, ArrowKernel("utf8_reverse"));
  table.Add("trim", {text}, text, ArrowKernel("utf8_trim", space));
  table.Add("ltrim", {text}, text, ArrowKernel("utf8_ltrim", space));
  table.Add("rtrim", {text}, text, ArrowKernel("utf8_rtrim", space));

  table.AddByRow("endswith", {text, text}, arrow::boolean(),
                 [](Text a, Text b) { return a.ends_with(b); });
  table.AddByRow("contains", {text, text}, arrow::boolean(),
                 [](Text a, Text b) { return a.contains(b); });
  table.AddByRow("instr", {text, text}, number, Position);
  table.AddByRow("locate,position", {text, text}, number,
                 [](Text a, Text b) { return Position(b, a); });
  table.AddByRow("left", {text, number}, text, [](Text a, int32_t n) { return Utf8Prefix(a, n); });
  table.AddByRow("right", {text, number}, text, [](Text a, int32_t n) {
    return a.substr(Utf8Prefix(a, CharacterCount(a) - int64_t{n}).size());
  });
  table.AddByRow("split_part", {text, text, number}, text, SplitPart, Failure::kPossible);

  table.AddByRow("substring of", {text, number, number}, text, Substring);
  table.Add("substring,substr", WithDefault(3, "substring of", arrow::MakeScalar(INT32_MAX)));
  table.AddByRow("replace with", {text, text, text}, text,
                 [](Text a, Text from, Text to) { return absl::StrReplaceAll(a, {{from, to}}); });
  table.Add("replace", WithDefault(3, "replace with", arrow::MakeScalar("")));
  for (const std::string name : {"lpad", "rpad"}) {
    const auto pad = [left = name == "lpad"](Text a, int32_t n, Text with) {
      return Pad(left, a, n, with);
    };
    table.AddByRow(name + " with", {text, number, text}, text, pad, Failure::kPossible);
    table.Add(name, WithDefault(3, name + " with", arrow::MakeScalar(" ")));
  }
}

}  // namespace ebro
