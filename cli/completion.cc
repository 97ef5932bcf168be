#include "completion.h"

#include <map>

#include <fmt/format.h>

namespace ebro::cli {
namespace {

/// What may follow a command. CompletionWords are separated by spaces.
struct CompletionWords {
  explicit CompletionWords(const CLI::App& command) { Add(command); }

  void Add(const CLI::App& command) {
    for (const CLI::App* inner : command.get_subcommands({})) {
      if (inner->get_name().empty()) {
        Add(*inner);  // A group of options.
      } else {
        verbs += inner->get_name() + " ";
      }
    }
    for (const CLI::Option* option : command.get_options()) {
      for (const std::string& name : option->get_lnames()) options[name] = ChoicesOf(*option);
      if (option->get_positional()) verbs += ChoicesOf(*option);
    }
  }

  /// The help shows them as "TEXT:{a,b}".
  static std::string ChoicesOf(const CLI::Option& option) {
    const std::string form = option.get_type_name();
    const size_t open = form.find('{');
    if (open == form.npos) return "";
    return CLI::detail::find_and_replace(form.substr(open + 1, form.rfind('}') - open - 1), ",",
                                         " ");
  }

  std::string verbs;
  std::map<std::string, std::string> options;  // With their choices.
};

std::string BashScript(const CLI::App& app) {
  std::string cases;
  for (const CLI::App* command : app.get_subcommands({})) {
    const CompletionWords words(*command);
    std::string names;
    for (const auto& [name, choices] : words.options) {
      names += " --" + name;
      if (!choices.empty())
        cases +=
            fmt::format("    '{} --{} '*) words='{}' ;;\n", command->get_name(), name, choices);
    }
    cases += fmt::format("    '{} '*' -'*) words='{}' ;;\n", command->get_name(), names);
    if (!words.verbs.empty())
      cases += fmt::format("    '{} '*) words='{}' ;;\n", command->get_name(), words.verbs);
  }
  return fmt::format(R"script(_ebro() {{
  local current=${{COMP_WORDS[COMP_CWORD]}} words=
  case "${{COMP_WORDS[1]}} ${{COMP_WORDS[COMP_CWORD-1]}} $current" in
{}  esac
  [ "$COMP_CWORD" -gt 1 ] || words='{}--help --version'
  COMPREPLY=($(compgen -W "$words" -- "$current"))
}}
complete -o default -F _ebro ebro
)script",
                     cases, CompletionWords(app).verbs);
}

std::string FishScript(const CLI::App& app) {
  std::string script = fmt::format("complete -c ebro -n __fish_use_subcommand -f -a '{}'\n",
                                   CompletionWords(app).verbs);
  for (const CLI::App* command : app.get_subcommands({})) {
    const CompletionWords words(*command);
    const std::string start =
        fmt::format("complete -c ebro -n '__fish_seen_subcommand_from {}'", command->get_name());
    if (!words.verbs.empty()) script += fmt::format("{} -a '{}'\n", start, words.verbs);
    for (const auto& [name, choices] : words.options)
      script += fmt::format("{} -l {}{}\n", start, name,
                            choices.empty() ? "" : " -x -a '" + choices + "'");
  }
  return script;
}

}  // namespace

std::string CompletionScript(const CLI::App& app, std::string_view shell) {
  if (shell == "fish") return FishScript(app);
  return (shell == "zsh" ? "autoload -U +X bashcompinit && bashcompinit\n" : "") + BashScript(app);
}

}  // namespace ebro::cli
