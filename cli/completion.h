#pragma once

#include <string>
#include <string_view>

#include <CLI/CLI.hpp>

namespace ebro::cli {

/// A script by which "bash", "zsh" or "fish" completes the commands, their options and choices.
std::string CompletionScript(const CLI::App& app, std::string_view shell);

}  // namespace ebro::cli
