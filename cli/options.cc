#include "options.h"

namespace ebro::cli {

CLI::Option* AddRepeated(CLI::App& command, const std::string& name,
                         std::vector<std::string>& values, const std::string& form,
                         const std::string& help) {
  CLI::Option* option =
      command.add_option(name, values, help)->type_name(form)->allow_extra_args(false);
  if (form.ends_with(",...")) option->delimiter(',');
  return option;
}

void AddParameters(CLI::App& command, Arguments& arguments) {
  AddRepeated(command, "--param", arguments.parameters, "NAME=VALUE",
              "The value for :NAME, as a string");
}

void AddOutput(CLI::App& command, Arguments& arguments) {
  command.add_option("-o,--output", arguments.output, "Write the result to this file")
      ->type_name("FILE");
}

void AddCommon(CLI::App& command, Arguments& arguments) {
  command
      .add_option("table", arguments.table,
                  "The table's directory or URI, or its name in the catalog")
      ->required()
      ->type_name("");
  command
      .add_option(
          "--format", arguments.format,
          "How to print the result; json is one object to a line, and excel-csv disarms formulas")
      ->check(CLI::IsMember({"table", "csv", "excel-csv", "json", "parquet", "arrow"}));
  command
      .add_flag_callback(
          "--json", [&arguments] { arguments.format = "json"; }, "The same as --format json")
      ->excludes("--format");
  command.add_option("--threads", arguments.threads, "By default, one for each core");
  command
      .add_option("--memory-limit", arguments.memory_limit,
                  "Such as 2GB; by default, a quarter of the memory")
      ->transform(CLI::AsSizeValue(false));
  AddRepeated(command, "--storage-option", arguments.storage_options, "KEY=VALUE",
              "A setting of the store");
  CLI::Option* catalog =
      command
          .add_option("--catalog", arguments.catalog,
                      "A warehouse's directory or URI, or the URL of a Unity Catalog")
          ->type_name("PLACE");
  command
      .add_option("--catalog-name", arguments.catalog_name, "Of a Unity Catalog; by default, unity")
      ->type_name("NAME")
      ->needs(catalog);
}

void AddAsOf(CLI::App& command, Arguments& arguments) {
  CLI::Option* version = command.add_option("--version", arguments.version, "Use this version");
  command
      .add_option("--timestamp", arguments.timestamp,
                  "Use the version at this time; no zone means UTC")
      ->excludes(version);
}

void AddTimeTravel(CLI::App& command, Arguments& arguments) {
  AddAsOf(command, arguments);
  AddOutput(command, arguments);
}

void AddFilter(CLI::App& command, Arguments& arguments) {
  command.add_option("--where", arguments.where, "A condition in Spark SQL")->type_name("SQL");
  AddParameters(command, arguments);
}

void AddWriteOptions(CLI::App& command, Arguments& arguments) {
  command
      .add_option(
          "--mode", arguments.mode,
          "What to do if the table exists; overwrite keeps its definition, and replace does not")
      ->check(CLI::IsMember({"append", "overwrite", "replace", "error", "ignore"}))
      ->capture_default_str();
  command
      .add_option("--schema-mode", arguments.schema_mode,
                  "Add the files' new columns, or take their schema")
      ->check(CLI::IsMember({"merge", "overwrite"}));
  command.add_option("--replace-where", arguments.where, "Overwrite only the rows that match")
      ->type_name("SQL");
  AddParameters(command, arguments);
  command
      .add_option("--partition-overwrite", arguments.partition_overwrite,
                  "dynamic overwrites only the partitions that the files have rows in")
      ->check(CLI::IsMember({"static", "dynamic"}));
}

void AddNewTableOptions(CLI::App& command, Arguments& arguments) {
  command.add_option("--description", arguments.plan.description, "The description of a new table");
  AddRepeated(command, "--partition-by", arguments.partition_by, "COLUMN,...",
              "The partition columns of a new table");
  AddRepeated(command, "--cluster-by", arguments.cluster_by, "COLUMN,...",
              "In place of partitions: the columns by which optimize orders the rows");
  AddRepeated(command, "--property", arguments.properties, "KEY=VALUE",
              "A property of a new table");
}

void AddFileOptions(CLI::App& command, Arguments& arguments) {
  FileSource& source = arguments.source;
  command
      .add_option("files", arguments.source.paths,
                  "CSV, TSV, JSON, Parquet or Arrow files, compressed or not; patterns; or - for "
                  "standard input")
      ->required()
      ->type_name("");
  command.add_flag("--truncate-nanoseconds", arguments.plan.truncate_nanoseconds,
                   "Round times down to microseconds");
  command.add_flag("--allow-empty", arguments.source.allow_empty,
                   "Let files without rows remove the table's");
  command.add_option("--input-format", source.format, "By default, each file's content tells")
      ->check(CLI::IsMember({"csv", "tsv", "json", "parquet", "arrow"}));
  AddRepeated(command, "--rename", arguments.renames, "OLD=NEW",
              "A new name for a column of the files");
  command.add_flag("--allow-missing", source.allow_missing,
                   "Accept files that both add columns and lack some");
  AddRepeated(command, "--column-type,--column-types", arguments.column_types, "COLUMN=TYPE",
              "A type in place of the inferred one, such as price=decimal(10,2)");
  command.add_option("--encoding", source.encoding, "Such as windows-1252; by default, UTF-8");
  command.add_option("--delimiter", arguments.delimiter, "One character, or tab");
  command.add_option("--skip-rows", source.skip_rows, "How many lines come before the header");
  command.add_option("--decimal", arguments.decimal, "The decimal mark")
      ->check(CLI::IsMember({".", ","}));
  command.add_option("--date-order", source.date_order, "For dates such as 03/04/2026")
      ->check(CLI::IsMember({"dmy", "mdy", "ymd"}));
}

void AddDryRun(CLI::App& command, Arguments& arguments) {
  command.add_flag("--dry-run", arguments.plan.dry_run, "Only report what would change");
}

void AddCommitOptions(CLI::App& command, Arguments& arguments) {
  AddDryRun(command, arguments);
  AddRepeated(command, "--commit-metadata", arguments.commit_metadata, "KEY=VALUE",
              "An entry for the history");
  command
      .add_option("--app-transaction", arguments.app_transaction,
                  "Skip the change if this version of the application is recorded")
      ->type_name("ID=VERSION");
  command.add_option("--if-version", arguments.if_version,
                     "Commit only as the direct successor of this version");
}

void AddDeleteOptions(CLI::App& command, Arguments& arguments) {
  command.add_flag("--all", arguments.all_rows, "Delete every row")->excludes("--where");
}

void AddUpdateOptions(CLI::App& command, Arguments& arguments) {
  AddRepeated(command, "--set", arguments.assignments, "COLUMN=SQL",
              "A new value; text needs quotes, as in note='sold'")
      ->required();
}

void AddMergeOptions(CLI::App& command, Arguments& arguments) {
  CLI::App& how = *command.add_option_group("Matching", "Which rows match")->require_option(1);
  CLI::Option* keys = AddRepeated(how, "--keys", arguments.keyed.keys, "COLUMN,...",
                                  "Update the rows with the files' keys, and insert the rest");
  CLI::Option* on = how.add_option("--on", arguments.merge.on, "A condition such as t.id = s.id")
                        ->type_name("SQL");
  command
      .add_flag("--delete-missing", arguments.keyed.delete_missing,
                "Also delete the rows whose keys the files lack")
      ->needs(keys);
  on->needs(AddRepeated(command, "--when", arguments.clauses, "SQL",
                        "A clause, such as \"MATCHED AND s.gone THEN DELETE\"")
                ->needs(on));
  command
      .add_option("--source-alias", arguments.merge.source_alias, "What the SQL calls the files")
      ->capture_default_str()
      ->needs(on);
  command
      .add_option("--target-alias", arguments.merge.target_alias, "What the SQL calls the table")
      ->capture_default_str()
      ->needs(on);
  AddParameters(command, arguments);
  command
      .add_option("--schema-mode", arguments.schema_mode,
                  "Add the assigned columns that the table lacks")
      ->check(CLI::IsMember({"merge"}));
}

void AddColumns(CLI::App& command, Arguments& arguments) {
  AddRepeated(command, "--columns", arguments.columns, "COLUMN,...", "The columns to print");
}

void AddCommitRange(CLI::App& command, Arguments& arguments) {
  CLI::Option* from = command.add_option("--from-version", arguments.from_version,
                                         "The first commit; by default, 0");
  command
      .add_option("--from-timestamp", arguments.from_timestamp,
                  "Start at this time; no zone means UTC")
      ->excludes(from);
  CLI::Option* to = command.add_option("--to-version", arguments.version,
                                       "The last commit; by default, the latest");
  command.add_option("--to-timestamp", arguments.timestamp, "End at this time")->excludes(to);
  AddOutput(command, arguments);
}

}  // namespace ebro::cli
