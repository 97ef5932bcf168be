#include "insight/filter_parts.h"

#include <absl/strings/ascii.h>

#include "expr/ast.h"
#include "expr/lexer.h"

namespace ebro {
namespace {

void AddParts(const arrow::compute::Expression& expression, std::vector<Filter>& parts) {
  const auto* call = expression.call();
  if (call == nullptr || (call->function_name != "and" && call->function_name != "and_kleene")) {
    parts.emplace_back(expression);
    return;
  }
  for (const auto& operand : call->arguments) AddParts(operand, parts);
}

/// `tokens` end with the one that follows the text.
void AddParts(const Sql& sql, std::span<const Token> tokens, std::vector<Filter>& parts) {
  std::vector<size_t> cuts;
  size_t first_closed = 0;
  int depth = 0;
  bool is_in_between = false;
  bool has_or = false;
  for (size_t i = 0; i + 1 < tokens.size(); ++i) {
    const bool is_bare =
        tokens[i].kind == Token::Kind::kWord || tokens[i].kind == Token::Kind::kSymbol;
    const std::string word = is_bare ? absl::AsciiStrToLower(tokens[i].text) : "";
    if (word == "(" || word == "[" || word == "case") ++depth;
    if ((word == ")" || word == "]" || word == "end") && depth > 0) --depth;
    if (depth > 0) continue;
    if (first_closed == 0) first_closed = i + 1;
    has_or = has_or || word == "or";
    is_in_between = is_in_between || word == "between";
    if (word == "and" && !std::exchange(is_in_between, false)) cuts.push_back(i);
  }
  if (tokens[0].kind == Token::Kind::kSymbol && tokens[0].text == "(" &&
      first_closed + 1 == tokens.size())
    return AddParts(sql, tokens.subspan(1, tokens.size() - 2), parts);
  if (has_or || cuts.empty()) {
    const std::string text =
        sql.text.substr(tokens[0].position, tokens.back().position - tokens[0].position);
    parts.emplace_back(Sql{std::string(absl::StripAsciiWhitespace(text)), sql.parameters});
    return;
  }
  cuts.push_back(tokens.size() - 1);
  size_t begin = 0;
  for (const size_t cut : cuts) {
    AddParts(sql, tokens.subspan(begin, cut + 1 - begin), parts);
    begin = cut + 1;
  }
}

}  // namespace

Result<std::vector<Filter>> SplitAtAnd(const Filter& filter) {
  std::vector<Filter> parts;
  const Sql* sql = std::get_if<Sql>(&filter);
  if (sql == nullptr) {
    AddParts(std::get<arrow::compute::Expression>(filter), parts);
    return parts;
  }
  ARROW_ASSIGN_OR_RAISE(const std::vector<Token> tokens, Tokenize(sql->text));
  AddParts(*sql, tokens, parts);
  // A column that is named like a keyword can put a cut in the wrong place.
  const auto parses = [](const Filter& part) { return ParseSql(std::get<Sql>(part)).ok(); };
  return std::ranges::all_of(parts, parses) ? parts : std::vector{filter};
}

}  // namespace ebro
