#include "options.h"

namespace ebro::cli {

void AddEventOptions(CLI::App& command, Arguments& arguments) {
  ChangesPlan& plan = arguments.changes;
  AddRepeated(command, "--keys", plan.keys, "COLUMN,...", "The columns that identify a row");
  AddRepeated(command, "--sequence-by", plan.sequence_by, "COLUMN,...",
              "What orders the events of a key; the highest wins");
  command.add_option("--delete-when", arguments.delete_when, "Which events are deletes")
      ->type_name("SQL");
  command.add_flag("--history", plan.history,
                   "Keep a row for each event, from _valid_from to _valid_to");
  command
      .add_option("--schema-mode", arguments.schema_mode, "Add the columns that the table lacks")
      ->check(CLI::IsMember({"merge"}));
}

void AddFollowOptions(CLI::App& command, Arguments& arguments) {
  constexpr double kSecondsInADay = 86'400;
  SourceOptions& source = arguments.following;
  command.add_option("target", arguments.target, "The table to write to; a missing one is created")
      ->required()
      ->type_name("");
  command.add_option("--name", arguments.job, "Tells the job from others that write to the target")
      ->capture_default_str();
  CLI::Option* wait = command.add_flag("--wait", arguments.wait, "Go on until interrupted");
  command.add_option("--poll-seconds", arguments.poll_seconds, "How long to sleep when caught up")
      ->check(CLI::Range(0.0, kSecondsInADay))
      ->capture_default_str()
      ->needs(wait);
  CLI::App& start =
      *command.add_option_group("Start", "For a new job; by default, the rows that the source has")
           ->require_option(0, 1);
  start.add_option("--from-version", arguments.from_version, "The commits from this one on");
  start.add_option("--from-timestamp", arguments.from_timestamp,
                   "The commits from this time on; no zone means UTC");
  start.add_flag("--from-latest", arguments.from_latest, "The commits that are yet to come");
  command.add_flag("--change-feed", source.change_feed, "Read the change data feed");
  command.add_flag("--skip-change-commits", source.skip_change_commits,
                   "Pass over commits that delete or update rows");
  command.add_flag("--allow-schema-changes", source.allow_schema_changes,
                   "Go on after a column is dropped, renamed or retyped");
  command.add_option("--max-files", source.max_files, "In a batch")->capture_default_str();
  command
      .add_option("--max-bytes", source.max_bytes, "In a batch, such as 1GB; by default, 256 MiB")
      ->transform(CLI::AsSizeValue(false));
  AddRepeated(command, "--columns", arguments.columns, "COLUMN,...", "The columns to take");
  AddRepeated(command, "--target-storage-option", arguments.target_storage_options, "KEY=VALUE",
              "A setting of the target's store, where that differs");
}

}  // namespace ebro::cli
