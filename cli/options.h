#pragma once

#include <CLI/CLI.hpp>

#include "arguments.h"

// The groups of options that commands are made of.
namespace ebro::cli {

/// An option that may be given many times, with one value each time.
CLI::Option* AddRepeated(CLI::App& command, const std::string& name,
                         std::vector<std::string>& values, const std::string& form,
                         const std::string& help);

void AddParameters(CLI::App& command, Arguments& arguments);
void AddOutput(CLI::App& command, Arguments& arguments);
void AddDryRun(CLI::App& command, Arguments& arguments);
void AddAsOf(CLI::App& command, Arguments& arguments);
void AddCommon(CLI::App& command, Arguments& arguments);
void AddTimeTravel(CLI::App& command, Arguments& arguments);
void AddFilter(CLI::App& command, Arguments& arguments);
void AddWriteOptions(CLI::App& command, Arguments& arguments);
void AddNewTableOptions(CLI::App& command, Arguments& arguments);
void AddFileOptions(CLI::App& command, Arguments& arguments);
void AddCommitOptions(CLI::App& command, Arguments& arguments);
void AddDeleteOptions(CLI::App& command, Arguments& arguments);
void AddUpdateOptions(CLI::App& command, Arguments& arguments);
void AddMergeOptions(CLI::App& command, Arguments& arguments);
void AddColumns(CLI::App& command, Arguments& arguments);
void AddCommitRange(CLI::App& command, Arguments& arguments);

void AddEventOptions(CLI::App& command, Arguments& arguments);
void AddFollowOptions(CLI::App& command, Arguments& arguments);

void AddOptimizeOptions(CLI::App& command, Arguments& arguments);
void AddRetention(CLI::App& command, Arguments& arguments);
void AddVacuumOptions(CLI::App& command, Arguments& arguments);
void AddCompactLogOptions(CLI::App& command, Arguments& arguments);
void AddRestoreOptions(CLI::App& command, Arguments& arguments);
void AddCloneOptions(CLI::App& command, Arguments& arguments);
void AddConvertOptions(CLI::App& command, Arguments& arguments);
void AddDiffOptions(CLI::App& command, Arguments& arguments);
void AddVerifyOptions(CLI::App& command, Arguments& arguments);

}  // namespace ebro::cli
