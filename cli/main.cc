#include <sys/prctl.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <iostream>
#include <map>
#include <memory>

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include "alter_verbs.h"
#include "commands.h"
#include "completion.h"
#include "options.h"
#include "output.h"
#include "terminal.h"

namespace ebro::cli {
namespace {

constexpr int kFailed = 1;
constexpr int kBadUsage = 2;
constexpr int kInterrupted = 130;

std::atomic<bool> interrupted = false;

/// The first Ctrl-C lets a write clean up after itself. A second ends the process at once.
void OnInterrupt(int number) {
  interrupted = true;
  std::ignore = std::signal(number, SIG_DFL);
}

/// The commands, each with its options and what runs it.
struct Commands {
  using Runner = Status (*)(const Arguments&);

  CLI::App* Add(const char* name, const char* help, const char* example, Runner run,
                std::initializer_list<void (*)(CLI::App&, Arguments&)> groups) {
    CLI::App* command = app.add_subcommand(name, help)
                            ->group(heading)
                            ->footer(fmt::format("Example: ebro {} {}", name, example));
    AddCommon(*command, arguments);
    for (const auto group : groups) group(*command, arguments);
    runners[command] = run;
    return command;
  }

  CLI::App app{"Reads and writes Delta Lake tables.", "ebro"};
  Arguments arguments;
  std::map<const CLI::App*, Runner> runners;
  std::string heading;  // Of those that are added next.
};

void AddChanges(Commands& commands) {
  commands.heading = "CHANGING";
  commands
      .Add("create", "Make a table without rows", "orders \"id bigint, price decimal(10,2)\"",
           RunCreate, {AddNewTableOptions})
      ->add_option("columns", commands.arguments.schema, "Their names and types, as in Spark SQL")
      ->required()
      ->type_name("");
  commands.Add("write", "Write files to a table in one commit; a missing table is created",
               "orders jan.csv feb.csv --partition-by day", RunWrite,
               {AddWriteOptions, AddNewTableOptions, AddCommitOptions, AddFileOptions});
  commands.Add("delete", "Delete rows", "orders --where \"day < '2026-01-01'\" --dry-run",
               RunDelete, {AddFilter, AddDeleteOptions, AddCommitOptions});
  commands.Add("update", "Set columns of rows",
               "orders --set \"price = price * 2\" --where \"id = 7\"", RunUpdate,
               {AddUpdateOptions, AddFilter, AddCommitOptions});
  commands.Add("merge", "Insert, update and delete rows by those of files",
               "orders today.csv --keys id", RunMerge,
               {AddMergeOptions, AddCommitOptions, AddFileOptions});
  CLI::App* apply = commands.Add(
      "apply-changes", "Apply change events, in any order and with repeats",
      "users events.jsonl --keys id --sequence-by lsn --delete-when \"op = 'd'\"", RunApplyChanges,
      {AddEventOptions, AddParameters, AddCommitOptions, AddFileOptions});
  for (const char* name : {"--keys", "--sequence-by"}) apply->get_option(name)->required();
  commands.Add("follow", "Write a table's new rows to another, exactly once",
               "orders paid --where \"paid\" --wait", RunFollow,
               {AddFollowOptions, AddFilter, AddEventOptions, AddNewTableOptions});
  commands.Add("alter", "Change the definition of a table",
               "orders add-constraint positive \"price > 0\"", RunAlter, {AddAlterVerbs});
}

void AddReads(Commands& commands) {
  commands.heading = "READING";
  CLI::App* read = commands.Add("read", "Print rows",
                                "orders --where \"price > 10\" --columns id,price --format csv",
                                RunRead, {AddTimeTravel, AddFilter, AddColumns});
  read->add_flag("--row-ids", commands.arguments.row_ids, "Add _row_id and _row_commit_version");
  read->add_option("--limit", commands.arguments.limit, "The most rows to print");
  commands.Add("changes", "Print the change data feed", "orders --from-version 12", RunChanges,
               {AddCommitRange, AddFilter, AddColumns});
  commands.Add("count", "Count rows", "orders --where \"day = :day\" --param day=2026-03-01",
               RunCount, {AddTimeTravel, AddFilter});
  commands.Add("schema", "List the columns", "orders --version 3", RunSchema, {AddTimeTravel});
  commands
      .Add("history", "List the commits, newest first", "orders --limit 10", RunHistory,
           {AddTimeTravel})
      ->add_option("--limit", commands.arguments.limit, "The most commits to list");
  commands.Add("files", "List the data files that may hold matching rows",
               "orders --where \"id = 7\"", RunFiles, {AddTimeTravel, AddFilter});
}

void AddUpkeep(Commands& commands) {
  commands.heading = "UPKEEP";
  commands.Add("optimize", "Join small files, or put the rows in an order",
               "orders --z-order-by customer,day", RunOptimize,
               {AddOptimizeOptions, AddFilter, AddCommitOptions});
  commands.Add("purge", "Rewrite the files that store masked rows or dropped columns",
               "orders --dry-run", RunPurge, {AddFilter, AddCommitOptions});
  commands.Add("vacuum", "Delete the files that no recent version needs", "orders --dry-run",
               RunVacuum, {AddRetention, AddVacuumOptions, AddDryRun});
  commands.Add("checkpoint", "Write a checkpoint of the latest version", "orders", RunCheckpoint,
               {});
  commands.Add("clean-log", "Delete expired commits and checkpoints", "orders --dry-run",
               RunCleanLog, {AddRetention, AddDryRun});
  commands.Add("compact-log", "Sum some commits up in one file", "orders --from-version 101",
               RunCompactLog, {AddCompactLogOptions, AddDryRun});
  commands
      .Add("drop-feature", "Open the table to clients that lack a feature",
           "orders deletionVectors", RunDropFeature, {AddDryRun})
      ->add_option("feature", commands.arguments.feature, "Its name in the protocol")
      ->required()
      ->type_name("");
  commands.Add("restore", "Go back to an earlier version, in a new commit",
               "orders --version 7 --dry-run", RunRestore, {AddRestoreOptions, AddCommitOptions});
  commands
      .Add("revert", "Undo one commit, and keep the later ones", "orders 7", RunRevert,
           {AddCommitOptions})
      ->add_option("version", commands.arguments.to_version, "The commit to undo")
      ->required();
  commands.Add("clone", "Make a new table of one version", "orders orders-test --shallow", RunClone,
               {AddCloneOptions, AddAsOf, AddDryRun});
  commands.Add("convert", "Make a table of a directory of Parquet files, in place",
               "events --dry-run", RunConvert, {AddConvertOptions, AddDryRun});
}

void AddInsight(Commands& commands) {
  commands.heading = "INSIGHT";
  commands.Add("diff", "Compare two versions", "orders 3 7 --keys id --rows", RunDiff,
               {AddDiffOptions});
  commands.Add("explain", "Show what a filter skips, and why not more", "orders --where \"id = 7\"",
               RunExplain, {AddTimeTravel, AddFilter});
  commands.Add("doctor", "Report on a table's health, with what mends it", "orders", RunDoctor, {});
  commands.Add("verify", "Check the log and the files against each other", "orders --deep",
               RunVerify, {AddVerifyOptions, AddDryRun});
}

void AddCatalog(Commands& commands) {
  commands.heading = "CATALOG";
  const auto add = [&](const char* name, const char* help, const char* example,
                       Commands::Runner run) {
    CLI::App* command = commands.Add(name, help, example, run, {});
    command->get_option("--catalog")->required();
    return command;
  };
  const auto without_table = [](CLI::App* command) {
    command->remove_option(command->get_option("table"));
    return command;
  };
  without_table(add("namespaces", "List the namespaces", "--catalog lake", RunNamespaces));
  std::string& name = commands.arguments.table;
  without_table(add("tables", "List the tables of a namespace", "sales --catalog lake", RunTables))
      ->add_option("namespace", name, "By default, the one called default");
  without_table(
      add("create-namespace", "Make a namespace", "sales --catalog lake", RunCreateNamespace))
      ->add_option("namespace", name, "Its name")
      ->required();
  without_table(
      add("drop-namespace", "Drop an empty namespace", "sales --catalog lake", RunDropNamespace))
      ->add_option("namespace", name, "Its name")
      ->required();
  add("drop-table", "Drop a table; in a warehouse, that deletes its files",
      "sales.orders --catalog lake", RunDropTable);
}

/// Setting up every command's options takes a tenth of the time of a small read.
std::unique_ptr<Commands> MakeCommands(std::string_view first_argument) {
  auto commands = std::make_unique<Commands>();
  AddReads(*commands);
  for (const auto& [command, runner] : commands->runners) {
    if (command->get_name() != first_argument) continue;
    // A read reuses small buffers, and clearing huge pages for them takes a fifth of that time.
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    return commands;
  }
  commands = std::make_unique<Commands>();
  for (const auto add : {AddChanges, AddReads, AddUpkeep, AddInsight, AddCatalog}) add(*commands);
  return commands;
}

int Main(int argc, char** argv) {
  const std::unique_ptr<Commands> commands = MakeCommands(argc > 1 ? argv[1] : "");
  auto& [app, arguments, runners, heading] = *commands;
  app.set_version_flag("--version", "ebro " EBRO_VERSION);
  app.require_subcommand(1);
  std::string shell;
  app.add_subcommand("completion", "Print a script by which a shell completes these commands")
      ->group("SHELL")
      ->footer("Example: ebro completion bash > ~/.local/share/bash-completion/completions/ebro")
      ->add_option("shell", shell)
      ->required()
      ->check(CLI::IsMember({"bash", "zsh", "fish"}));
  app.footer(
      "Example: ebro write orders orders.csv && ebro read orders --limit 10\n\n"
      "Exit status: 0 done, 1 failed, 2 bad usage, 130 interrupted, 141 closed pipe");
  // An unset shell variable must not turn `--where "$X"` into no condition at all.
  for (CLI::App* command : app.get_subcommands({})) {
    for (CLI::Option* option :
         command->get_options([](const CLI::Option* it) { return it->get_expected_min() > 0; })) {
      option->check(
          [](const std::string& value) { return value.empty() ? "the value is empty" : ""; });
    }
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kBadUsage;
  }

  for (const int number : {SIGINT, SIGTERM}) std::ignore = std::signal(number, OnInterrupt);
  // A closed socket or a limit on files' sizes must fail a call, which then cleans up.
  for (const int number : {SIGPIPE, SIGXFSZ}) std::ignore = std::signal(number, SIG_IGN);
  arguments.stop = StopToken([] { return interrupted.load(); });
  const Status status = shell.empty() ? runners.at(app.get_subcommands().front())(arguments)
                                      : Output().Print(CompletionScript(app, shell));
  if (status.ok()) return 0;
  Complain(status.message());
  return interrupted ? kInterrupted : kFailed;
}

}  // namespace
}  // namespace ebro::cli

int main(int argc, char** argv) {
  int status = ebro::cli::kFailed;
  try {
    status = ebro::cli::Main(argc, argv);
  } catch (const std::exception& error) {
    ebro::cli::Complain(error.what());
  }
  ebro::FinishBackgroundWork();
  std::cout.flush();
  // Tearing the libraries down would take longer than a small command does.
  std::quick_exit(std::fflush(nullptr) == 0 ? status : ebro::cli::kFailed);
}
