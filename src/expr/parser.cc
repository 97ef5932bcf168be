#include <algorithm>
#include <array>
#include <optional>

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <arrow/array.h>
#include <arrow/scalar.h>

#include "ebro/text.h"
#include "expr/ast.h"
#include "expr/lexer.h"
#include "expr/literals.h"
#include "protocol/schema.h"

namespace ebro {
namespace {

using Kind = Token::Kind;

enum Precedence : uint8_t {
  kOr,
  kAnd,
  kNot,
  kPredicate,
  kBitOr,
  kBitXor,
  kBitAnd,
  kSum,
  kProduct,
  kUnary
};

struct Operator {
  std::string_view spelling;
  std::string_view function;
  Precedence precedence;
};

constexpr auto kOperators = std::to_array<Operator>({
    {"or", "or", kOr},        {"and", "and", kAnd},       {"=", "=", kPredicate},
    {"==", "=", kPredicate},  {"!=", "!=", kPredicate},   {"<>", "!=", kPredicate},
    {"<", "<", kPredicate},   {"<=", "<=", kPredicate},   {">", ">", kPredicate},
    {">=", ">=", kPredicate}, {"<=>", "<=>", kPredicate}, {"|", "|", kBitOr},
    {"^", "^", kBitXor},      {"&", "&", kBitAnd},        {"+", "+", kSum},
    {"-", "-", kSum},         {"||", "concat", kSum},     {"*", "*", kProduct},
    {"/", "/", kProduct},     {"%", "%", kProduct},       {"div", "div", kProduct},
});

Expr NotIf(bool negated, Expr expr) {
  return negated ? Expr::Apply("not", std::move(expr)) : std::move(expr);
}

/// A chain of ANDs or ORs stays flat.
Expr Chain(const std::string& function, Expr left, Expr right) {
  if (left.function != function) left = Expr::Apply(function, std::move(left));
  if (right.function != function) right = Expr::Apply(function, std::move(right));
  left.depth = std::max(left.depth, right.depth);
  std::ranges::move(right.args, std::back_inserter(left.args));
  return left;
}

Expr MakeStringLiteral(std::string text) {
  return Expr::Literal(arrow::MakeScalar(std::move(text)));
}

/// A precedence-climbing parser.
class Parser {
 public:
  Parser(std::string_view sql, std::vector<Token> tokens, const Parameters& parameters)
      : sql_(sql), tokens_(std::move(tokens)), parameters_(parameters) {}

  Result<Expr> Whole() {
    ARROW_ASSIGN_OR_RAISE(Expr expr, Parse());
    if (Peek().kind != Kind::kEnd) return Fail("expected an operator");
    return expr;
  }

  Result<TypePtr> WholeType() {
    ARROW_ASSIGN_OR_RAISE(TypePtr type, Type());
    if (Peek().kind != Kind::kEnd) return Fail("expected nothing more");
    return type;
  }

  Result<std::vector<std::vector<std::string>>> Names() {
    std::vector<std::vector<std::string>> names;
    while (Peek().kind != Kind::kEnd) {
      if (!names.empty()) ARROW_RETURN_NOT_OK(Expect(","));
      ARROW_ASSIGN_OR_RAISE(Expr name, DottedName());
      names.push_back(std::move(name.parts));
    }
    return names;
  }

 private:
  const Token& Peek(size_t ahead = 0) const {
    return tokens_[std::min(at_ + ahead, tokens_.size() - 1)];
  }
  const Token& Next() { return tokens_[std::min(at_++, tokens_.size() - 1)]; }

  /// Whether a keyword or symbol comes next.
  bool Sees(std::string_view text, size_t ahead = 0) const {
    const Token& token = Peek(ahead);
    return (token.kind == Kind::kWord || token.kind == Kind::kSymbol) &&
           absl::EqualsIgnoreCase(token.text, text);
  }
  bool Accept(std::string_view text) {
    if (!Sees(text)) return false;
    ++at_;
    return true;
  }
  Status Expect(std::string_view text) {
    return Accept(text) ? Status::OK() : Fail("expected " + absl::AsciiStrToUpper(text));
  }
  Status Fail(std::string_view problem) const {
    return SyntaxError(sql_, Peek().position, problem);
  }

  Status CheckDepth(int depth) const {
    if (depth <= kMostExpressionDepth) return Status::OK();
    return Fail(fmt::format("the expression nests more than {} deep", kMostExpressionDepth));
  }

  /// Parses operators that bind at least as tightly as `least`.
  Result<Expr> Parse(int least = kOr) {
    ARROW_RETURN_NOT_OK(CheckDepth(++nesting_));
    ARROW_ASSIGN_OR_RAISE(Expr left, Prefixed());
    Result<Expr> whole = Continue(std::move(left), least);
    --nesting_;
    return whole;
  }

  Result<Expr> Continue(Expr left, int least) {
    while (true) {
      ARROW_RETURN_NOT_OK(CheckDepth(left.depth));
      const auto* op =
          std::ranges::find_if(kOperators, [&](auto& it) { return Sees(it.spelling); });
      if (op != kOperators.end() && op->precedence >= least) {
        ++at_;
        ARROW_ASSIGN_OR_RAISE(Expr right, Parse(op->precedence + 1));
        const std::string function(op->function);
        left = op->precedence <= kAnd ? Chain(function, std::move(left), std::move(right))
                                      : Expr::Apply(function, std::move(left), std::move(right));
      } else if (least <= kPredicate && SeesPredicate()) {
        ARROW_ASSIGN_OR_RAISE(left,
                              Accept("is") ? Is(std::move(left)) : Predicate(std::move(left)));
      } else {
        return left;
      }
    }
  }

  Status ParseInto(std::vector<Expr>& list, int least = kOr) {
    ARROW_ASSIGN_OR_RAISE(Expr expr, Parse(least));
    list.push_back(std::move(expr));
    return Status::OK();
  }

  bool SeesPredicate() const {
    constexpr std::array kWords = {"is",   "not",   "in",    "between",
                                   "like", "ilike", "rlike", "regexp"};
    return std::ranges::any_of(kWords, [&](const char* word) { return Sees(word); });
  }

  Result<Expr> Is(Expr left) {
    const bool negated = Accept("not");
    if (Accept("null") || Accept("unknown"))
      return NotIf(negated, Expr::Apply("isnull", std::move(left)));
    const bool distinct = Accept("distinct");
    if (distinct) {
      ARROW_RETURN_NOT_OK(Expect("from"));
    } else if (!Sees("true") && !Sees("false")) {
      return Fail("expected NULL, TRUE, FALSE or DISTINCT FROM");
    }
    ARROW_ASSIGN_OR_RAISE(Expr right, Parse(kBitOr));
    return NotIf(negated != distinct, Expr::Apply("<=>", std::move(left), std::move(right)));
  }

  Result<Expr> Predicate(Expr left) {
    const bool negated = Accept("not");
    if (!SeesPredicate() || Sees("is") || Sees("not")) return Fail("expected IN, BETWEEN or LIKE");
    const std::string function = absl::AsciiStrToLower(Next().text);
    std::vector<Expr> args;
    args.push_back(std::move(left));
    if (function == "in") {
      const bool bare = Peek().kind == Kind::kParameter;
      if (!bare) ARROW_RETURN_NOT_OK(Expect("("));
      ARROW_RETURN_NOT_OK(bare ? ParseInto(args, kUnary) : Arguments(args));
      if (args.size() == 1) return Fail("the IN list is empty");
    } else {
      ARROW_RETURN_NOT_OK(ParseInto(args, kBitOr));
      if (function == "between") ARROW_RETURN_NOT_OK(Expect("and"));
      if (function == "between" || Accept("escape")) ARROW_RETURN_NOT_OK(ParseInto(args, kBitOr));
    }
    return NotIf(negated, Expr::Call(function, std::move(args)));
  }

  /// Parses a list up to and including its closing parenthesis.
  Status Arguments(std::vector<Expr>& args) {
    if (Accept(")")) return Status::OK();
    do {
      ARROW_RETURN_NOT_OK(ParseInto(args));
    } while (Accept(",") || Accept("from") || Accept("for"));
    return Expect(")");
  }

  Result<Expr> Prefixed() {
    const auto unary = [&](const char* function, int least) -> Result<Expr> {
      ARROW_ASSIGN_OR_RAISE(Expr operand, Parse(least));
      return Expr::Apply(function, std::move(operand));
    };
    if (Accept("not") || Accept("!")) return unary("not", kNot);
    if (Accept("+")) return Parse(kUnary);
    if (Accept("~")) return unary("~", kUnary);
    if (Peek(1).kind != Kind::kNumber && Accept("-")) return unary("negative", kUnary);
    ARROW_ASSIGN_OR_RAISE(Expr expr, Primary());
    return WithSuffixes(std::move(expr));
  }

  Result<Expr> WithSuffixes(Expr expr) {
    while (Sees(".") || Sees("[") || Sees("::")) {
      ARROW_ASSIGN_OR_RAISE(expr, Suffixed(std::move(expr)));
      ARROW_RETURN_NOT_OK(CheckDepth(expr.depth));
    }
    return expr;
  }

  Result<Expr> Suffixed(Expr expr) {
    if (Accept("::")) return CastOf("cast", std::move(expr));
    if (Accept(".")) {
      ARROW_ASSIGN_OR_RAISE(std::string field, Identifier());
      return Expr::Apply("[]", std::move(expr), MakeStringLiteral(std::move(field)));
    }
    ++at_;
    ARROW_ASSIGN_OR_RAISE(Expr subscript, Parse());
    ARROW_RETURN_NOT_OK(Expect("]"));
    return Expr::Apply("[]", std::move(expr), std::move(subscript));
  }

  /// Programs write a long chain as `((a OR b) OR c)`, so parentheses in a row take no recursion.
  Result<Expr> Parenthesized() {
    size_t open = 0;
    while (Accept("(")) ++open;
    ARROW_ASSIGN_OR_RAISE(Expr inner, Parse());
    while (true) {
      ARROW_RETURN_NOT_OK(Expect(")"));
      if (--open == 0) return inner;
      if (Sees(")")) ++inner.depth;  // These join nothing.
      ARROW_ASSIGN_OR_RAISE(inner, WithSuffixes(std::move(inner)));
      ARROW_ASSIGN_OR_RAISE(inner, Continue(std::move(inner), kOr));
    }
  }

  Result<Expr> Primary() {
    if (Sees("(")) return Parenthesized();
    if (Accept("-")) return Checked(NumberLiteral("-" + Peek().text), "number");
    switch (Peek().kind) {
      case Kind::kNumber:
        return Checked(NumberLiteral(Peek().text), "number");
      case Kind::kString:
        return String();
      case Kind::kParameter:
        return Parameter();
      case Kind::kWord:
        return Word();
      case Kind::kQuotedName:
        return DottedName();
      default:
        return Fail("expected a value");
    }
  }

  /// Consumes the token that `value` was made from.
  Result<Expr> Checked(ScalarPtr value, std::string_view what) {
    if (!value) return Fail(fmt::format("not a valid {}", what));
    ++at_;
    return Expr::Literal(std::move(value));
  }

  Expr String() {
    const bool double_quoted = sql_[Peek().position] == '"';
    std::string text;
    while (Peek().kind == Kind::kString) text += Next().text;
    Expr literal = MakeStringLiteral(text);
    if (double_quoted) literal.parts = {std::move(text)};
    return literal;
  }

  Result<Expr> Parameter() {
    const auto found = parameters_.find(Peek().text);
    if (found == parameters_.end()) return Fail("no value was given for the parameter");
    ++at_;
    ARROW_ASSIGN_OR_RAISE(ScalarPtr value, Annotate(ToSqlValue(found->second), ":" + found->first));
    return Expr::Literal(std::move(value));
  }

  Result<Expr> Word() {
    const std::string word = absl::AsciiStrToLower(Peek().text);
    if (Accept("null")) return Expr::Literal(std::make_shared<arrow::NullScalar>());
    if (Accept("true") || Accept("false")) return Expr::Literal(arrow::MakeScalar(word == "true"));
    if (Accept("case")) return Case();
    if (Sees("(", 1)) return FunctionCall(word);
    if (Accept("current_date") || Accept("current_timestamp")) return Expr::Apply(word);
    if (word == "interval" && (Peek(1).kind == Kind::kString || Peek(1).kind == Kind::kNumber ||
                               (Sees("-", 1) && Peek(3).kind == Kind::kWord && IsUnit(Peek(3))))) {
      return Interval();
    }
    if (Peek(1).kind != Kind::kString) return DottedName();
    if (std::string bytes; Accept("x")) {
      const bool valid = absl::HexStringToBytes(Peek().text, &bytes);
      return Checked(valid ? TypedLiteral(arrow::binary(), bytes) : nullptr, "binary");
    }
    const TypePtr type = ParseFlatType(word == "timestamp_ltz" ? "timestamp" : word);
    if (!type) return DottedName();
    ++at_;
    return Checked(TypedLiteral(type, Peek().text), word);
  }

  static bool IsUnit(const Token& token) { return IntervalLiteral("1 " + token.text) != nullptr; }

  Result<Expr> Interval() {
    ++at_;
    std::string text;
    do {
      if (Accept("-")) text += "-";
      text += Next().text + " ";
      if (Peek().kind == Kind::kWord && IsUnit(Peek())) text += Next().text + " ";
    } while (Peek().kind == Kind::kNumber);
    --at_;
    return Checked(IntervalLiteral(text), "interval");
  }

  Result<Expr> FunctionCall(const std::string& function) {
    at_ += 2;
    if (function == "cast" || function == "try_cast") {
      ARROW_ASSIGN_OR_RAISE(Expr value, Parse());
      ARROW_RETURN_NOT_OK(Expect("as"));
      ARROW_ASSIGN_OR_RAISE(value, CastOf(function, std::move(value)));
      ARROW_RETURN_NOT_OK(Expect(")"));
      return value;
    }
    std::string name = function;
    if (function == "extract") {
      name = absl::AsciiStrToLower(Next().text);
      ARROW_RETURN_NOT_OK(Expect("from"));
    }
    std::vector<Expr> args;
    ARROW_RETURN_NOT_OK(Arguments(args));
    return Expr::Call(std::move(name), std::move(args));
  }

  Result<Expr> CastOf(const std::string& function, Expr value) {
    Expr cast = Expr::Apply(function, std::move(value));
    ARROW_ASSIGN_OR_RAISE(cast.type, Type());
    return cast;
  }

  Result<TypePtr> Type(int depth = 0) {
    ARROW_RETURN_NOT_OK(CheckDepth(depth));
    const size_t start = at_;
    std::string name = absl::AsciiStrToLower(Next().text);
    if ((name == "array" || name == "map" || name == "struct") && Accept("<"))
      return NestedType(name, depth + 1);
    if (Sees("(")) {
      while (Peek().kind != Kind::kEnd && !name.ends_with(')')) name += Next().text;
    }
    if (TypePtr flat = ParseFlatType(name)) return flat;
    at_ = start;
    return Fail("expected a type, such as INT or DECIMAL(10,2),");
  }

  Result<TypePtr> NestedType(const std::string& kind, int depth) {
    arrow::FieldVector fields;
    do {
      ARROW_ASSIGN_OR_RAISE(std::string name, kind == "struct" ? Identifier() : std::string());
      // In "a:int", the lexer has taken the type for a parameter.
      if (!Accept(":") && Peek().kind == Kind::kParameter) tokens_[at_].kind = Kind::kWord;
      ARROW_ASSIGN_OR_RAISE(TypePtr type, Type(depth));
      fields.push_back(arrow::field(std::move(name), std::move(type)));
    } while (Accept(","));
    if (kind != "struct" && fields.size() != (kind == "map" ? 2 : 1))
      return Fail("the wrong number of types ends");
    ARROW_RETURN_NOT_OK(Expect(">"));
    if (kind == "struct") return arrow::struct_(fields);
    return kind == "map" ? MapOf(fields[0]->type(), fields[1]->type(), true)
                         : ListOf(fields[0]->type(), true);
  }

  /// The arguments are the subject if there is one, each WHEN and its THEN, and the ELSE.
  Result<Expr> Case() {
    std::vector<Expr> args;
    const bool has_subject = !Sees("when");
    if (has_subject) ARROW_RETURN_NOT_OK(ParseInto(args));
    do {
      ARROW_RETURN_NOT_OK(Expect("when"));
      ARROW_RETURN_NOT_OK(ParseInto(args));
      ARROW_RETURN_NOT_OK(Expect("then"));
      ARROW_RETURN_NOT_OK(ParseInto(args));
    } while (Sees("when"));
    if (Accept("else")) {
      ARROW_RETURN_NOT_OK(ParseInto(args));
    } else {
      args.push_back(Expr::Literal(std::make_shared<arrow::NullScalar>()));
    }
    ARROW_RETURN_NOT_OK(Expect("end"));
    return Expr::Call(has_subject ? "case of" : "case when", std::move(args));
  }

  Result<std::string> Identifier() {
    if (Peek().kind != Kind::kWord && Peek().kind != Kind::kQuotedName)
      return Fail("expected a name");
    return Next().text;
  }

  Result<Expr> DottedName() {
    std::vector<std::string> parts;
    do {
      ARROW_ASSIGN_OR_RAISE(parts.emplace_back(), Identifier());
    } while (Accept("."));
    return Expr::Name(std::move(parts));
  }

  std::string_view sql_;
  std::vector<Token> tokens_;
  const Parameters& parameters_;
  size_t at_ = 0;
  int nesting_ = 0;
};

}  // namespace

Expr Expr::Call(std::string function, std::vector<Expr> args, TypePtr type) {
  int depth = 0;
  for (const Expr& arg : args) depth = std::max(depth, arg.depth);
  return {.kind = Kind::kCall,
          .function = std::move(function),
          .args = std::move(args),
          .type = std::move(type),
          .depth = depth + 1};
}

Result<Expr> ParseSql(const Sql& sql) {
  ARROW_ASSIGN_OR_RAISE(auto tokens, Tokenize(sql.text));
  if (tokens.size() == 1) {
    return Error(ErrorCode::kInvalidExpression, "the SQL is empty; to mean every row, write true");
  }
  return Parser(sql.text, std::move(tokens), sql.parameters).Whole();
}

Result<TypePtr> ParseType(std::string_view text) {
  ARROW_ASSIGN_OR_RAISE(auto tokens, Tokenize(text));
  for (size_t i = 1; i < tokens.size(); ++i) {
    const std::string word = absl::AsciiStrToLower(tokens[i - 1].text);
    if (tokens[i].text == "(" && (word == "char" || word == "varchar")) {
      return Error(ErrorCode::kInvalidArgument,
                   "the length in {} would be lost; use string, and a constraint on its length",
                   text);
    }
  }
  return Parser(text, std::move(tokens), {}).WholeType();
}

Result<std::vector<std::vector<std::string>>> ParseNames(std::string_view text) {
  ARROW_ASSIGN_OR_RAISE(auto tokens, Tokenize(text));
  return Parser(text, std::move(tokens), {}).Names();
}

std::vector<std::string> ParsePath(const std::string& text, const arrow::FieldVector& columns) {
  const auto parsed = ParseNames(text);
  const bool is_path = !FindField(columns, text) && parsed.ok() && parsed->size() == 1;
  return is_path ? parsed->front() : std::vector{text};
}

Result<ColumnPath> ResolvePath(const std::string& text, const arrow::Schema& schema) {
  ColumnPath path;
  arrow::FieldVector fields = schema.fields();
  for (const std::string& name : ParsePath(text, fields)) {
    ARROW_ASSIGN_OR_RAISE(path.emplace_back(),
                          RequireColumn(arrow::Schema(fields), name, ErrorCode::kInvalidArgument));
    const TypePtr type = fields[path.back()]->type();
    fields = IsStruct(*type) ? type->fields() : arrow::FieldVector();
  }
  return path;
}

}  // namespace ebro
