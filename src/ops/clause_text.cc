#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include "base/error.h"
#include "ebro/row_changes.h"
#include "expr/lexer.h"

namespace ebro {
namespace {

/// Finds the parts of a clause. Its expressions stay text, to be parsed when they are bound.
class ClauseParser {
 public:
  ClauseParser(std::string_view sql, std::vector<Token> tokens)
      : sql_(sql), tokens_(std::move(tokens)) {}

  Result<MergeClause> Run() {
    MergeClause clause;
    Accept("when");
    const bool unmatched = Accept("not");
    ARROW_RETURN_NOT_OK(Expect("matched"));
    if (unmatched) {
      clause.when = MergeClause::When::kNotMatched;
      if (Accept("by") && !Accept("target")) {
        ARROW_RETURN_NOT_OK(Expect("source"));
        clause.when = MergeClause::When::kNotMatchedBySource;
      }
    }
    if (Accept("and")) ARROW_RETURN_NOT_OK(TextUpTo("then").Value(&clause.condition));
    ARROW_RETURN_NOT_OK(Expect("then"));

    if (Accept("delete")) {
      clause.action = MergeClause::Action::kDelete;
    } else if (Accept("update")) {
      ARROW_RETURN_NOT_OK(Expect("set"));
      if (!Accept("*")) ARROW_RETURN_NOT_OK(Settings(clause.values.emplace()));
    } else if (Accept("insert")) {
      clause.action = MergeClause::Action::kInsert;
      if (!Accept("*")) ARROW_RETURN_NOT_OK(ColumnsAndValues(clause.values.emplace()));
    } else {
      return Fail("expected UPDATE, DELETE or INSERT");
    }
    if (!AtEnd()) return Fail("expected nothing more");
    return clause;
  }

  Result<std::vector<Assignment>> OnlySettings() {
    std::vector<Assignment> values;
    ARROW_RETURN_NOT_OK(Settings(values));
    if (!AtEnd()) return Fail("expected nothing more");
    return values;
  }

 private:
  bool AtEnd() const { return tokens_[at_].kind == Token::Kind::kEnd; }

  bool Sees(std::string_view text) const {
    const Token& token = tokens_[at_];
    return (token.kind == Token::Kind::kWord || token.kind == Token::Kind::kSymbol) &&
           absl::EqualsIgnoreCase(token.text, text);
  }

  bool Accept(std::string_view text) {
    const bool seen = Sees(text);
    at_ += seen ? 1 : 0;
    return seen;
  }

  Status Fail(std::string_view problem) const {
    return SyntaxError(sql_, tokens_[at_].position, problem);
  }

  Status Expect(std::string_view text) {
    return Accept(text) ? Status::OK() : Fail("expected " + absl::AsciiStrToUpper(text));
  }

  /// The text before the next `stop` that is not within brackets or a CASE, or before their end.
  Result<std::string> TextUpTo(std::string_view stop) {
    const size_t first = at_;
    for (int depth = 0; !AtEnd() && (depth > 0 || (!Sees(stop) && !Sees(")"))); ++at_) {
      if (at_ > first && tokens_[at_ - 1].text == ".") continue;
      if (Sees("(") || Sees("[") || Sees("case")) ++depth;
      if (depth > 0 && (Sees(")") || Sees("]") || Sees("end"))) --depth;
    }
    if (at_ == first) return Fail("expected a name or a value");
    const size_t begin = tokens_[first].position;
    return std::string(
        absl::StripAsciiWhitespace(sql_.substr(begin, tokens_[at_].position - begin)));
  }

  Status Settings(std::vector<Assignment>& values) {
    do {
      Assignment& assignment = values.emplace_back();
      ARROW_ASSIGN_OR_RAISE(assignment.column, TextUpTo("="));
      ARROW_RETURN_NOT_OK(Expect("="));
      ARROW_ASSIGN_OR_RAISE(assignment.value, TextUpTo(","));
    } while (Accept(","));
    return Status::OK();
  }

  Status ColumnsAndValues(std::vector<Assignment>& values) {
    ARROW_RETURN_NOT_OK(Expect("("));
    do {
      ARROW_ASSIGN_OR_RAISE(values.emplace_back().column, TextUpTo(","));
    } while (Accept(","));
    for (const char* word : {")", "values", "("}) ARROW_RETURN_NOT_OK(Expect(word));
    for (Assignment& assignment : values) {
      ARROW_ASSIGN_OR_RAISE(assignment.value, TextUpTo(","));
      if (!Accept(&assignment == &values.back() ? ")" : ","))
        return Fail("expected one value for each column");
    }
    return Status::OK();
  }

  std::string_view sql_;
  std::vector<Token> tokens_;
  size_t at_ = 0;
};

}  // namespace

Result<std::vector<Assignment>> Assignment::Parse(std::string_view sql) {
  ARROW_ASSIGN_OR_RAISE(std::vector<Token> tokens, Tokenize(sql));
  return ClauseParser(sql, std::move(tokens)).OnlySettings();
}

Result<MergeClause> MergeClause::Parse(std::string_view sql) {
  ARROW_ASSIGN_OR_RAISE(std::vector<Token> tokens, Tokenize(sql));
  return ClauseParser(sql, std::move(tokens)).Run();
}

}  // namespace ebro
