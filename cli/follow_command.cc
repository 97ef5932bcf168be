#include <thread>

#include "commands.h"
#include "ebro/text.h"
#include "report.h"

namespace ebro::cli {
namespace {

Result<SourceOptions> MakeSourceOptions(const Arguments& arguments) {
  SourceOptions options = arguments.following;
  if (arguments.from_latest) options.start = Latest();
  if (arguments.from_version) options.start = *arguments.from_version;
  if (arguments.from_timestamp)
    ARROW_RETURN_NOT_OK(ParseTime(*arguments.from_timestamp).Value(&options.start));
  if (!arguments.columns.empty()) options.columns = arguments.columns;
  ARROW_ASSIGN_OR_RAISE(const Query query, MakeQuery(arguments));
  options.filter = query.filter;
  return options;
}

/// Yields false if it is interrupted.
bool Sleep(const Arguments& arguments) {
  using Clock = std::chrono::steady_clock;
  const auto end = Clock::now() + std::chrono::duration<double>(arguments.poll_seconds);
  while (!arguments.stop.stop_requested() && Clock::now() < end)
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  return !arguments.stop.stop_requested();
}

}  // namespace

Status RunFollow(const Arguments& arguments) {
  ARROW_RETURN_NOT_OK(CheckFormat(arguments));
  FollowOptions options{.sink = {arguments.job}};
  ARROW_ASSIGN_OR_RAISE(options.source, MakeSourceOptions(arguments));
  ARROW_ASSIGN_OR_RAISE(options.sink.plan, MakePlan(arguments));
  options.sink.plan.replace_where.reset();  // Here --where is the source's.
  ARROW_ASSIGN_OR_RAISE(options.sink.upsert, MakeChangesPlan(arguments));
  ARROW_ASSIGN_OR_RAISE(options.connection, Connect(arguments));
  ARROW_ASSIGN_OR_RAISE(Properties own,
                        SplitPairs(arguments.target_storage_options, "--target-storage-option"));
  if (!own.empty()) options.target_connection = {options.connection.engine, std::move(own)};
  if (arguments.wait)
    options.go_on = [&](bool is_caught_up) { return !is_caught_up || Sleep(arguments); };
  return Print(Follow(arguments.table, arguments.target, options, arguments.stop), arguments);
}

}  // namespace ebro::cli
