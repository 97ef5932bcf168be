#include "options.h"

namespace ebro::cli {

void AddOptimizeOptions(CLI::App& command, Arguments& arguments) {
  OptimizePlan& plan = arguments.optimize;
  command
      .add_option("--target-size", plan.target_size,
                  "Such as 256MB; by default, the table's, or 128 MiB")
      ->transform(CLI::AsSizeValue(false));
  AddRepeated(command, "--z-order-by", plan.z_order_by, "COLUMN,...",
              "Keep rows together that are close in all of these");
  AddRepeated(command, "--sort-by", plan.sort_by, "COLUMN,...", "Sort by one after another");
  command.add_flag("--full", plan.full, "Cluster all rows anew, and not only the new ones");
}

void AddRetention(CLI::App& command, Arguments& arguments) {
  constexpr double kMostHours = 1e9;
  command
      .add_option("--retain-hours", arguments.retain_hours, "By default, as long as the table says")
      ->check([](const std::string& text) {
        double hours = 0;
        const bool fits =
            CLI::detail::lexical_cast(text, hours) && hours >= 0 && hours <= kMostHours;
        return fits ? "" : "give a number of hours, 0 or more";
      });
  command.add_flag("--force", arguments.vacuum.retention.force, "Allow less than that");
}

void AddVacuumOptions(CLI::App& command, Arguments& arguments) {
  command.add_flag("--lite", arguments.vacuum.lite, "Only the files that the log names");
  command.add_flag("--assume-no-writers", arguments.vacuum.assume_no_writers,
                   "Give files that the log does not name no longer than the rest");
}

void AddCompactLogOptions(CLI::App& command, Arguments& arguments) {
  command.add_option("--from-version", arguments.from_version,
                     "The first commit; by default, the one after the last checkpoint");
  command.add_option("--to-version", arguments.to_version,
                     "The last commit; by default, the latest");
}

void AddRestoreOptions(CLI::App& command, Arguments& arguments) {
  CLI::App& past = *command.add_option_group("Past", "What to go back to")->require_option(1);
  past.add_option("--version", arguments.to_version, "This version");
  past.add_option("--timestamp", arguments.from_timestamp,
                  "The version at this time, which needs a zone");
}

void AddCloneOptions(CLI::App& command, Arguments& arguments) {
  command.add_option("target", arguments.target, "The new table's directory or URI")
      ->required()
      ->type_name("");
  command.add_flag("--shallow", arguments.shallow, "Refer to the files instead of copying them");
}

void AddConvertOptions(CLI::App& command, Arguments& arguments) {
  AddRepeated(command, "--column-type", arguments.column_types, "COLUMN=TYPE",
              "A partition column's type, in place of the inferred one");
}

void AddDiffOptions(CLI::App& command, Arguments& arguments) {
  command.add_option("from", arguments.from_version, "The version to compare from")->required();
  command.add_option("to", arguments.to_version, "By default, the latest");
  AddRepeated(command, "--keys", arguments.keyed.keys, "COLUMN,...",
              "What pairs an old row with a new one; by default, row ids if there are any");
  command.add_flag("--rows", arguments.all_rows, "Print the rows that differ, and not a summary");
  AddOutput(command, arguments);
}

void AddVerifyOptions(CLI::App& command, Arguments& arguments) {
  command.add_flag("--deep", arguments.verify.deep, "Also check the statistics against every row");
  command.add_flag("--repair", arguments.verify.repair, "Take missing files out of the table");
}

}  // namespace ebro::cli
