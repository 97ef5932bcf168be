#include "expr/lexer.h"

#include <algorithm>
#include <array>

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>

#include "base/value_text.h"

namespace ebro {
namespace {

// Longer symbols come before their prefixes.
constexpr auto kSymbols = std::to_array<std::string_view>(
    {"<=>", "<=", ">=", "<>", "!=", "==", "||", "::", "=", "<", ">", "+", "-", "*",
     "/",   "%",  "(",  ")",  "[",  "]",  ",",  ".",  "!", "&", "|", "^", "~", ":"});

bool InWord(unsigned char byte) { return absl::ascii_isalnum(byte) || byte == '_' || byte >= 0x80; }

class Lexer {
 public:
  explicit Lexer(std::string_view sql) : sql_(sql) {}

  Result<std::vector<Token>> Run() {
    constexpr size_t kMostTokens = 2'100'000;  // A million values and their commas fit.
    while (SkipBlanks()) {
      if (tokens_.size() == kMostTokens)
        return Error(ErrorCode::kInvalidExpression, "the SQL has more than {} words and symbols",
                     fmt::group_digits(kMostTokens));
      ARROW_RETURN_NOT_OK(ReadToken());
    }
    tokens_.push_back({Token::Kind::kEnd, "", sql_.size()});
    return std::move(tokens_);
  }

 private:
  char Peek(size_t ahead = 0) const { return at_ + ahead < sql_.size() ? sql_[at_ + ahead] : '\0'; }
  bool LooksAt(std::string_view text) const { return sql_.substr(at_).starts_with(text); }

  /// Skips white space and comments; false at the end.
  bool SkipBlanks() {
    while (at_ < sql_.size()) {
      if (absl::ascii_isspace(Peek())) {
        ++at_;
      } else if (LooksAt("--")) {
        at_ = sql_.find('\n', at_);
      } else if (LooksAt("/*") && last_comment_end_ != sql_.npos && last_comment_end_ >= at_ + 2) {
        at_ = sql_.find("*/", at_ + 2) + 2;
      } else {
        return true;
      }
    }
    return false;
  }

  Status ReadToken() {
    const size_t start = at_;
    const auto emit = [&](Token::Kind kind, size_t skipped) {
      tokens_.push_back(
          {kind, std::string(sql_.substr(start + skipped, at_ - start - skipped)), start});
      return Status::OK();
    };
    if (Peek() == '`') return ReadQuoted(Token::Kind::kQuotedName, /*escapes=*/false);
    if (Peek() == '\'' || Peek() == '"') return ReadQuoted(Token::Kind::kString, /*escapes=*/true);
    if (absl::ascii_tolower(Peek()) == 'r' && (Peek(1) == '\'' || Peek(1) == '"')) {
      ++at_;
      return ReadQuoted(Token::Kind::kString, /*escapes=*/false);
    }
    if (absl::ascii_isdigit(Peek()) || (Peek() == '.' && absl::ascii_isdigit(Peek(1)))) {
      for (++at_; InWord(Peek()) || Peek() == '.' || AtExponentSign();) ++at_;
      return emit(Token::Kind::kNumber, 0);
    }
    if (const bool parameter = Peek() == ':' && InWord(Peek(1)); parameter || InWord(Peek())) {
      for (++at_; InWord(Peek());) ++at_;
      return parameter ? emit(Token::Kind::kParameter, 1) : emit(Token::Kind::kWord, 0);
    }
    const auto* symbol = std::ranges::find_if(kSymbols, [&](auto text) { return LooksAt(text); });
    if (symbol == kSymbols.end()) return SyntaxError(sql_, at_, "unexpected character");
    at_ += symbol->size();
    return emit(Token::Kind::kSymbol, 0);
  }

  bool AtExponentSign() const {
    return (Peek() == '+' || Peek() == '-') && absl::ascii_tolower(sql_[at_ - 1]) == 'e';
  }

  Status ReadQuoted(Token::Kind kind, bool escapes) {
    const size_t start = at_;
    const char quote = sql_[at_++];
    std::string text;
    while (at_ < sql_.size()) {
      const char character = sql_[at_++];
      if (character == '\\' && escapes && at_ < sql_.size()) {
        text += ReadEscape();
      } else if (character != quote) {
        text += character;
      } else if (Peek() == quote) {
        text += sql_[at_++];
      } else {
        tokens_.push_back({kind, std::move(text), start});
        return Status::OK();
      }
    }
    return SyntaxError(sql_, start, "the quote is never closed");
  }

  std::string ReadEscape() {
    const char code = sql_[at_++];
    if (code == 'u' || code == 'U') {
      const size_t digits = code == 'u' ? 4 : 8;
      if (std::string character; absl::CUnescape(sql_.substr(at_ - 2, digits + 2), &character)) {
        at_ += digits;
        return character;
      }
    }
    if (std::string character; (code == '0' || code == '1') &&
                               absl::CUnescape(sql_.substr(at_ - 2, 4), &character) &&
                               character.size() == 1) {
      at_ = std::min(at_ + 2, sql_.size());
      return character;
    }
    if (code == '%' || code == '_') return {'\\', code};  // These stay escaped for LIKE.
    constexpr std::string_view kCodes = "0bnrtZ";
    constexpr std::string_view kMeanings("\0\b\n\r\t\x1A", 6);
    const size_t known = kCodes.find(code);
    return {known == kCodes.npos ? code : kMeanings[known]};
  }

  std::string_view sql_;
  const size_t last_comment_end_ = sql_.rfind("*/");
  size_t at_ = 0;
  std::vector<Token> tokens_;
};

}  // namespace

Result<std::vector<Token>> Tokenize(std::string_view sql) {
  if (!IsValidUtf8(sql)) return Error(ErrorCode::kInvalidExpression, "the SQL is not valid UTF-8");
  return Lexer(sql).Run();
}

Status SyntaxError(std::string_view sql, size_t position, std::string_view problem) {
  constexpr int kShown = 40;
  if (position >= sql.size()) {
    return Error(ErrorCode::kInvalidExpression, "{} at the end of the SQL", problem);
  }
  return Error(ErrorCode::kInvalidExpression, "{} at character {} of the SQL: {}", problem,
               position + 1, Utf8Prefix(sql.substr(position), kShown));
}

}  // namespace ebro
