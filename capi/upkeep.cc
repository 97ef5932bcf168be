#include "boundary.h"
#include "ebro/report_text.h"

using namespace ebro;
using namespace ebro::capi;

ebro_error* ebro_table_optimize(const ebro_table* table, const ebro_optimize_options* options,
                                const ebro_commit_options* commit, char** json) {
  return Guard([&] {
    const ebro_optimize_options given = Read(options);
    const ebro_commit_options how = Read(commit);
    OptimizePlan plan{.filter = FilterIfAny(given.filter, how.parameters),
                      .z_order_by = ToList(given.z_order_by),
                      .sort_by = ToList(given.sort_by),
                      .full = given.full != 0};
    if (given.target_size != 0) plan.target_size = given.target_size;
    Yield(ToJson(
              Unwrap(TableOf(table).Optimize(plan, ToCommitOptions(how), ToStopToken(how.cancel)))),
          json);
  });
}

ebro_error* ebro_table_vacuum(const ebro_table* table, const ebro_vacuum_options* options,
                              char** json) {
  return Guard([&] {
    constexpr int64_t kMostHours = 1'000'000'000;
    const ebro_vacuum_options given = Read(options);
    VacuumPlan plan{.retention = {.force = given.force != 0},
                    .lite = given.lite != 0,
                    .dry_run = given.dry_run != 0};
    if (given.retain_hours != nullptr)
      plan.retention.period =
          std::chrono::hours(std::clamp(*given.retain_hours, -kMostHours, kMostHours));
    Yield(ToJson(Unwrap(TableOf(table).Vacuum(plan, ToStopToken(given.cancel)))), json);
  });
}

ebro_error* ebro_table_restore(const ebro_table* table, int64_t version,
                               const ebro_commit_options* commit, char** json) {
  return Guard([&] {
    const ebro_commit_options how = Read(commit);
    Yield(ToJson(Unwrap(
              TableOf(table).Restore(version, ToCommitOptions(how), ToStopToken(how.cancel)))),
          json);
  });
}

ebro_error* ebro_table_checkpoint(const ebro_table* table, const ebro_cancel* cancel,
                                  int64_t* version) {
  return Guard([&] {
    const int64_t written = Unwrap(TableOf(table).Checkpoint(ToStopToken(cancel)));
    if (version != nullptr) *version = written;
  });
}
