#include "workload.h"

#include <deque>

#include <arrow/api.h>
#include <fmt/format.h>

namespace ebro::simulation {
namespace {

using Kind = Operation::Kind;

class SkewedClock final : public Clock {
 public:
  explicit SkewedClock(Scheduler& scheduler)
      : scheduler_(scheduler), skew_ms_(scheduler.Below(kMostSkewMs)) {}

  int64_t NowMs() override {
    if (scheduler_.OneIn(500)) {
      scheduler_.Note("fault: clock step");
      skew_ms_ = scheduler_.Below(kMostSkewMs);
    }
    return scheduler_.now_ms() + skew_ms_;
  }

  void Sleep(std::chrono::microseconds duration) override { scheduler_.Sleep(duration.count()); }

 private:
  Scheduler& scheduler_;
  int64_t skew_ms_;
};

arrow::TableBatchReader ReaderOf(const Rows& rows) {
  std::vector<int64_t> ids;
  std::vector<int64_t> ns;
  for (const auto& [id, n] : rows) {
    ids.push_back(id);
    ns.push_back(n);
  }
  const auto column = [&](std::vector<int64_t> values) {
    return std::make_shared<arrow::Int64Array>(rows.size(),
                                               arrow::Buffer::FromVector(std::move(values)));
  };
  return arrow::TableBatchReader(
      arrow::Table::Make(arrow::schema({{"id", arrow::int64()}, {"n", arrow::int64()}}),
                         arrow::ArrayVector{column(std::move(ids)), column(std::move(ns))}));
}

class Process {
 public:
  Process(std::string name, Scheduler& scheduler, World& world, const Properties& properties,
          History& history)
      : name_(std::move(name)),
        scheduler_(scheduler),
        world_(world),
        properties_(properties),
        history_(history) {}

  void CutPower() {
    has_power_ = false;
    life_.has_crashed = true;
  }

  /// A step begins no sooner than `gap` after the one before it did, in step with the others'.
  void Repeat(int64_t steps, Status (Process::*step)(), int64_t gap) {
    for (int64_t due = scheduler_.now_micros(); steps > 0 && has_power_; --steps, due += gap) {
      scheduler_.Sleep(std::max<int64_t>(0, due - scheduler_.now_micros()) +
                       scheduler_.Below(30'000));
      if (!has_power_) return;
      if (!connection_ || life_.has_crashed || scheduler_.OneIn(6)) Start();
      const int64_t newest = history_.newest;
      const Status status = (this->*step)();
      if (!status.ok() && !life_.has_crashed && !IsExpected(CodeOf(status), newest))
        history_.surprises.push_back(fmt::format("{} got {}", name_, status.ToString()));
    }
  }

  Status Change() {
    // The others need a table, and appending makes one.
    const bool has_table = history_.newest >= 0 && Open().ok();
    if (life_.has_crashed) return Status::OK();
    const int64_t number = std::ssize(history_.operations);
    const Operation operation = history_.operations.emplace_back(Pick(number, has_table));
    const Result<WriteReport> report = Run(operation, {{"op", std::to_string(number)}});
    scheduler_.Note(
        life_.has_crashed
            ? "answer: none"
            : fmt::format("answer: {}", report.ok() ? "ok" : NameOf(CodeOf(report.status()))),
        fmt::format("{} op {} of kind {}", name_, number, static_cast<int>(operation.kind)));
    if (life_.has_crashed ||
        (!report.ok() && CodeOf(report.status()) == ErrorCode::kOutcomeUnknown))
      return Status::OK();
    history_.operations[number].answer =
        report.ok() ? Operation::Answer::kAcknowledged : Operation::Answer::kFailed;
    if (!report.ok() && operation.kind == Kind::kRestore &&
        (CodeOf(report.status()) == ErrorCode::kFileNotFound ||
         CodeOf(report.status()) == ErrorCode::kVersionNotFound))
      return Status::OK();
    ARROW_RETURN_NOT_OK(report);
    history_.operations[number].report = *report;
    // One that changed nothing may have seen a commit that is not synced yet.
    if (report->files_added > 0) history_.newest = std::max(history_.newest, report->version);
    return Status::OK();
  }

  Status Read() {
    const int64_t newest = history_.newest;
    ARROW_RETURN_NOT_OK(Open());
    ARROW_ASSIGN_OR_RAISE(const auto rows, table_->Read());
    history_.readings.push_back({newest, RowsOf(*rows)});
    return Status::OK();
  }

  Status Tend() {
    ARROW_RETURN_NOT_OK(Open());
    if (scheduler_.OneIn(8)) {
      const Status status = table_->CompactLog().status();
      return !status.ok() && CodeOf(status) == ErrorCode::kVersionNotFound ? Status::OK() : status;
    }
    if (scheduler_.OneIn(2)) {
      ARROW_RETURN_NOT_OK(table_->Checkpoint());
      return table_->CleanLog().status();
    }
    VacuumPlan plan{.lite = scheduler_.OneIn(4)};
    if (history_.forces_vacuums) plan.retention = {std::chrono::hours(0), true};
    const Result<VacuumReport> report = table_->Vacuum(plan);
    if (report.ok() && !report->files.empty()) scheduler_.Note("vacuum that deleted");
    // A lite one is refused once the log has been cleaned.
    return plan.lite && CodeOf(report.status()) == ErrorCode::kInvalidArgument ? Status::OK()
                                                                               : report.status();
  }

 private:
  bool IsExpected(ErrorCode code, int64_t newest) const {
    return (code == ErrorCode::kFileNotFound && history_.forces_vacuums) ||
           code == ErrorCode::kIo || code == ErrorCode::kUnreachable ||
           code == ErrorCode::kOutcomeUnknown || code == ErrorCode::kConflict ||
           (code == ErrorCode::kTableNotFound && newest < 0);
  }

  void Start() {
    table_.reset();
    life_ = {name_};
    const auto clock = std::make_shared<SkewedClock>(scheduler_);
    connection_ = {*Engine::Make({.threads = 1,
                                  .memory_limit = 1 << 30,
                                  .stores = {{"simulated", world_.StoreFor(life_, clock)}},
                                  .clock = clock,
                                  .random = [this] { return scheduler_.Random(); },
                                  .deterministic = true})};
  }

  std::string Uri() const { return "simulated://" + world_.root(); }

  Status Open() {
    if (!table_)
      ARROW_RETURN_NOT_OK(DeltaTable::Open(Uri(), {.connection = *connection_}).Value(&table_));
    return Status::OK();
  }

  Operation Pick(int64_t number, bool has_table) {
    using enum Kind;
    constexpr std::array kKinds = {kAppend,   kAppend,  kAppend,  kAppendOnce, kUpdate, kUpdate,
                                   kDelete,   kUpsert,  kUpsert,  kOverwrite,  kTally,  kOptimize,
                                   kOptimize, kRestore, kRestore, kBatch,      kBatch};
    Operation operation{.kind = has_table ? kKinds[scheduler_.Below(kKinds.size())] : kAppend,
                        .key = scheduler_.Below(3),
                        .newest_before = history_.newest};
    if (operation.kind == kRestore)
      operation.key = std::max<int64_t>(0, history_.newest - operation.key);
    // Upserts share a few ids. All others are new.
    const int64_t first = operation.kind == kUpsert ? scheduler_.Below(3) : 10 * (number + 1);
    for (int64_t i = operation.kind == kTally ? 0 : scheduler_.Below(6); i >= 0; --i)
      operation.rows.emplace(first + i, 1000 * number);
    return operation;
  }

  Result<WriteReport> Run(const Operation& operation, const Properties& mark) {
    arrow::TableBatchReader rows = ReaderOf(operation.rows);
    const CommitOptions options{.commit_metadata = mark};
    WritePlan plan{.table_properties = properties_, .commit_metadata = mark};
    switch (operation.kind) {
      case Kind::kUpdate:
        return table_->Update(
            {.set = {{"n", "n + 1"}}, .where = Sql{fmt::format("id % 3 = {}", operation.key)}},
            options);
      case Kind::kDelete:
        return table_->Delete(Sql{fmt::format("id % 5 = {}", operation.key)}, options);
      case Kind::kUpsert:
        return table_->MergeKeyed(rows, {.keys = {"id"}}, options);
      case Kind::kTally: {
        ARROW_ASSIGN_OR_RAISE(const Transaction transaction, table_->Begin(options));
        ARROW_ASSIGN_OR_RAISE(const int64_t count, transaction.Count());
        arrow::TableBatchReader tally = ReaderOf({{operation.rows.begin()->first, count}});
        ARROW_RETURN_NOT_OK(transaction.Write(tally));
        return transaction.Commit();
      }
      case Kind::kOptimize: {
        OptimizePlan layout;
        if (operation.key > 0) layout.z_order_by = {"id", "n"};
        ARROW_ASSIGN_OR_RAISE(const OptimizeReport report, table_->Optimize(layout, options));
        return WriteReport{.version = report.version,
                           .files_added = report.files_added,
                           .files_removed = report.files_removed};
      }
      case Kind::kRestore:
        return table_->Restore(operation.key, options).Map([](const WriteReport& it) {
          return it;
        });
      case Kind::kBatch: {
        ARROW_ASSIGN_OR_RAISE(const DeltaSink sink,
                              DeltaSink::Open(Uri(), {"sink", plan}, *connection_));
        return sink.Write(rows, {operation.key, std::to_string(operation.key)});
      }
      case Kind::kAppendOnce:
        plan.app_transaction = {"job", operation.key};
        break;
      case Kind::kOverwrite:
        plan.mode = WriteMode::kOverwrite;
        break;
      case Kind::kAppend:
        break;
    }
    return table_ ? table_->Write(rows, plan) : Write(Uri(), rows, plan, *connection_);
  }

  const std::string name_;
  Scheduler& scheduler_;
  World& world_;
  const Properties& properties_;
  History& history_;

  bool has_power_ = true;
  Life life_;
  std::optional<Connection> connection_;
  std::optional<DeltaTable> table_;
};

}  // namespace

Rows RowsOf(const arrow::Table& table) {
  Rows rows;
  for (const auto& batch : arrow::TableBatchReader(table)) {
    const auto& ids = static_cast<const arrow::Int64Array&>(*(*batch)->column(0));
    const auto& ns = static_cast<const arrow::Int64Array&>(*(*batch)->column(1));
    for (int64_t row = 0; row < ids.length(); ++row) rows.emplace(ids.Value(row), ns.Value(row));
  }
  return rows;
}

Properties PickProperties(Scheduler& scheduler) {
  Properties properties = {{"delta.checkpointInterval", std::to_string(3 + scheduler.Below(20))},
                           {"delta.logRetentionDuration", "interval 7 days"}};
  for (const std::string feature :
       {"DeletionVectors", "RowTracking", "ChangeDataFeed", "InCommitTimestamps"}) {
    if (scheduler.OneIn(2)) properties["delta.enable" + feature] = "true";
  }
  if (scheduler.OneIn(4)) properties["delta.checkpointPolicy"] = "v2";
  return properties;
}

void RunWorkload(Scheduler& scheduler, World& world, const Properties& properties,
                 History& history) {
  // In every other run, the retention passes between one step and the next.
  const int64_t gap = scheduler.Below(2) * kRetentionMs * 1500;
  std::deque<Process> processes;
  std::vector<std::function<void()>> work;
  const auto add = [&](const std::string& name, int64_t steps, Status (Process::*step)()) {
    Process& process = processes.emplace_back(name, scheduler, world, properties, history);
    work.emplace_back([&process, steps, step, gap] { process.Repeat(steps, step, gap); });
  };
  for (int64_t writer = 2 + scheduler.Below(3); writer > 0; --writer)
    add(fmt::format("writer{}", writer), 3, &Process::Change);
  add("reader", 3, &Process::Read);
  for (int64_t keeper = scheduler.Below(3); keeper > 0; --keeper)
    add(fmt::format("keeper{}", keeper), 3, &Process::Tend);
  scheduler.PutOff((2 * gap) + scheduler.Below(std::array{300'000, 5'000'000,
                                                          1'000'000'000}[scheduler.Below(3)]),
                   [&] {
                     for (Process& process : processes) process.CutPower();
                   });
  scheduler.Run(work);
}

}  // namespace ebro::simulation
