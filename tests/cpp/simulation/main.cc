// Runs writers, readers and upkeep against faults, and checks that nothing is lost.

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include "checker.h"
#include "workload.h"

namespace ebro::simulation {
namespace {

/// A disk gets two rounds, each ended by a power cut, so that one builds on what the other left.
std::vector<std::string> Simulate(Scheduler& scheduler, Bug bug) {
  const bool is_disk = scheduler.OneIn(5);
  const auto world = is_disk ? MakeDisk(scheduler, bug) : MakeNetwork(scheduler, bug);
  const Properties properties = PickProperties(scheduler);
  History history{.forces_vacuums = scheduler.OneIn(4)};
  for (int round = 0; round < 2; ++round) {
    RunWorkload(scheduler, *world, properties, history);
    if (auto findings = Check(*world, history); !findings.empty() || !is_disk) return findings;
    // Readers may rightly have seen a commit that was not acknowledged, and is now lost.
    history.readings.clear();
    for (Operation& operation : history.operations) {
      const WriteReport& report = operation.report;
      if (operation.answer == Operation::Answer::kAcknowledged &&
          report.files_added + report.files_removed + report.files_masked == 0)
        operation.answer = operation.kind == Operation::Kind::kRestore ? Operation::Answer::kUnknown
                                                                       : Operation::Answer::kFailed;
    }
    world->LosePower();
    if (auto findings = Check(*world, history); !findings.empty()) return findings;
  }
  return {};
}

int Main(int argc, char** argv) {
  CLI::App app("Simulates writers, readers and upkeep under faults.");
  uint64_t first = 0;
  uint64_t seeds = 1;
  Bug bug = Bug::kNone;
  const std::map<std::string, Bug> bugs = {{"no-read-back", Bug::kNoReadBack},
                                           {"no-directory-sync", Bug::kNoDirectorySync},
                                           {"no-restamping", Bug::kNoRestamping}};
  app.add_option("--seed", first, "The first seed");
  app.add_option("--seeds", seeds, "How many to run");
  app.add_option("--plant", bug, "A bug that must be caught")
      ->transform(CLI::CheckedTransformer(bugs));
  const auto* traces = app.add_flag("--trace", "Print all that happens");
  const auto* twice = app.add_flag("--twice", "Check that each seed repeats exactly");
  const auto* keeps_going = app.add_flag("--keep-going", "Go on after a seed that fails");
  CLI11_PARSE(app, argc, argv);

  std::map<std::string, int64_t> counts;
  int failures = 0;
  for (uint64_t seed = first; seed < first + seeds && (failures == 0 || *keeps_going); ++seed) {
    Scheduler scheduler(seed);
    std::vector<std::string> findings = Simulate(scheduler, bug);
    if (Scheduler again(seed);
        *twice && (Simulate(again, bug) != findings || again.trace != scheduler.trace))
      findings.emplace_back("a second run differs");
    if (*traces) fmt::print("{}", scheduler.trace);
    for (const std::string& finding : findings) fmt::print("--seed {}: {}\n", seed, finding);
    for (const auto& [what, count] : scheduler.counts) counts[what] += count;
    failures += findings.empty() ? 0 : 1;
  }
  for (const auto& [what, count] : counts) fmt::print("{:>12} {}\n", count, what);
  fmt::print("{} seeds failed\n", failures);
  return failures == 0 ? 0 : 1;
}

}  // namespace
}  // namespace ebro::simulation

int main(int argc, char** argv) {
  try {
    return ebro::simulation::Main(argc, argv);
  } catch (const std::exception& error) {
    std::ignore = std::fputs(error.what(), stderr);
    return 1;
  }
}
