#include "alter_verbs.h"

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include "ebro/text.h"

namespace ebro::cli {
namespace {

using Words = const std::vector<std::string>&;
using Made = Result<Alteration>;

struct Verb {
  const char* name;
  const char* form;
  const char* example;
  int least_words;
  int most_words;
  const char* help;
  Made (*make)(Words);
};

constexpr int kMany = 10'000;

std::optional<std::string> Optional(Words words, size_t index) {
  return index < words.size() ? std::optional(words[index]) : std::nullopt;
}

Made AddColumn(Words words) {
  ARROW_ASSIGN_OR_RAISE(auto type, ParseType(words[1]));
  return alter::AddColumn{words[0], std::move(type), Optional(words, 2)};
}

Made WidenColumn(Words words) {
  ARROW_ASSIGN_OR_RAISE(auto type, ParseType(words[1]));
  return alter::WidenColumn{words[0], std::move(type)};
}

Made SetProperties(Words words) {
  ARROW_ASSIGN_OR_RAISE(Properties properties, SplitPairs(words, "set-properties"));
  return alter::SetProperties{std::move(properties)};
}

Made ClusterBy(Words words) {
  alter::ClusterBy change;
  for (const std::string& word : words) {
    for (std::string& name : CLI::detail::split(word, ','))
      change.columns.push_back(std::move(name));
  }
  return change;
}

constexpr auto kVerbs = std::to_array<Verb>({
    {"add-column", "COLUMN TYPE [COMMENT]", "discount 'decimal(5,2)'", 2, 3,
     "Add a column, or with a dotted name a field", AddColumn},
    {"rename-column", "OLD NEW", "price amount", 2, 2, "Needs column mapping",
     [](Words w) -> Made { return alter::RenameColumn{w[0], w[1]}; }},
    {"drop-column", "COLUMN", "note", 1, 1, "Needs column mapping",
     [](Words w) -> Made { return alter::DropColumn{w[0]}; }},
    {"move-column", "COLUMN [AFTER]", "price id", 1, 2,
     "Move a column after another, or to the front",
     [](Words w) -> Made { return alter::MoveColumn{w[0], Optional(w, 1)}; }},
    {"widen-column", "COLUMN TYPE", "id bigint", 2, 2, "Needs delta.enableTypeWidening",
     WidenColumn},
    {"set-comment", "COLUMN [COMMENT]", "price 'In euros'", 1, 2, "Set or remove a comment",
     [](Words w) -> Made { return alter::SetComment{w[0], Optional(w, 1)}; }},
    {"set-not-null", "COLUMN", "id", 1, 1, "Forbid nulls; existing rows are checked",
     [](Words w) -> Made { return alter::SetNullable{w[0], false}; }},
    {"drop-not-null", "COLUMN", "id", 1, 1, "Allow nulls",
     [](Words w) -> Made { return alter::SetNullable{w[0], true}; }},
    {"set-default", "COLUMN [SQL]", "price 0", 1, 2, "Set or remove a default",
     [](Words w) -> Made { return alter::SetDefault{w[0], Optional(w, 1)}; }},
    {"add-constraint", "NAME SQL", "positive 'price > 0'", 2, 2, "Existing rows are checked",
     [](Words w) -> Made { return alter::AddConstraint{w[0], w[1]}; }},
    {"drop-constraint", "NAME", "positive", 1, 1, "Drop a constraint",
     [](Words w) -> Made { return alter::DropConstraint{w[0]}; }},
    {"set-properties", "KEY=VALUE...", "delta.enableChangeDataFeed=true", 1, kMany,
     "The protocol rises as far as they need", SetProperties},
    {"unset-properties", "KEY...", "delta.appendOnly", 1, kMany, "Remove properties",
     [](Words w) -> Made { return alter::UnsetProperties{w}; }},
    {"add-feature", "NAME", "deletionVectors", 1, 1, "List a feature in the protocol",
     [](Words w) -> Made { return alter::AddFeature{w[0]}; }},
    {"cluster-by", "[COLUMN...]", "day id", 0, kMany,
     "The order that optimize gives the rows; none to stop that", ClusterBy},
    {"set-domain", "DOMAIN [CONFIGURATION]", "loader '{}'", 1, 2, "Set or remove domain metadata",
     [](Words w) -> Made { return alter::SetDomainMetadata{w[0], Optional(w, 1)}; }},
});

}  // namespace

void AddAlterVerbs(CLI::App& command, Arguments& arguments) {
  command.require_subcommand(1);
  command.add_option("--if-version", arguments.if_version,
                     "Commit only as the direct successor of this version");
  for (const Verb& verb : kVerbs) {
    const auto words = std::make_shared<std::vector<std::string>>();
    command.add_subcommand(verb.name, std::string(verb.form) + ": " + verb.help)
        ->footer(fmt::format("Example: ebro alter orders {} {}", verb.name, verb.example))
        ->fallthrough()
        ->callback(
            [&, words] { arguments.alteration = [&verb, words] { return verb.make(*words); }; })
        ->add_option("words", *words, verb.form)
        ->required(verb.least_words > 0)
        ->expected(std::max(1, verb.least_words), verb.most_words)
        ->allow_extra_args(verb.most_words == kMany);
  }
}

}  // namespace ebro::cli
