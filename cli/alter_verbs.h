#pragma once

#include <CLI/App.hpp>

#include "arguments.h"

namespace ebro::cli {

/// Adds the verbs of `ebro alter`. The one that is used sets `arguments.alteration`.
void AddAlterVerbs(CLI::App& command, Arguments& arguments);

}  // namespace ebro::cli
