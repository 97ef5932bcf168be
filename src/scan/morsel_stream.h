#pragma once

#include <deque>

#include "base/job_queue.h"
#include "scan/morsel.h"

namespace ebro {

/// One job takes small files up to so many bytes. Each counts for more than its size.
inline constexpr int64_t kBytesOfSmallFiles = 1 << 20;
inline constexpr int64_t kCostOfAFile = 32 << 10;

/// Calls its argument for some morsels, on any thread.
using MorselSource = std::function<Status(const std::function<Status(Morsel)>&)>;

/// Cuts the files of some plans into morsels, in order, and leaves out what their footers rule
/// out. Files are opened, and remote row groups fetched, a little ahead. The context and the plans
/// must outlive the morsels.
class MorselStream {
 public:
  /// With `stops_at_tiny_files`, `Next` yields nothing there, and `NextTinyFiles` goes on.
  MorselStream(const Context& context, std::span<const ScanPlan> plans,
               bool stops_at_tiny_files = false)
      : context_(context), plans_(plans), stops_at_tiny_files_(stops_at_tiny_files) {}
  ~MorselStream() { Close(); }
  MorselStream(const MorselStream&) = delete;
  MorselStream& operator=(const MorselStream&) = delete;

  /// Unset at the end.
  Result<std::optional<Morsel>> Next();

  /// For when `Next` has yielded nothing. The source opens its files one by one. Null at the end.
  Result<MorselSource> NextTinyFiles();

  /// Calls `visit` for each that is left.
  Status ForEach(const std::function<Status(Morsel)>& visit);

  /// The same, with all the morsels of a row group at once.
  Status ForEachRowGroup(const std::function<Status(const std::vector<Morsel>&)>& visit);

  void Close();

  /// A row group that may have wanted rows.
  struct Group {
    std::shared_ptr<RowGroupScan> scan;
    int64_t remote_bytes = 0;  // What fetching it takes.
  };

 private:
  struct Unopened {
    const ScanPlan* plan;
    DataFile action;
    arrow::ArrayVector constants;
  };

  /// Unset at the end.
  Result<std::optional<Unopened>> NextFile();

  /// The next few, while they are tiny or while they are not.
  Result<std::vector<Unopened>> NextFiles(bool tiny);
  Status OpenAhead();

  /// Takes in the files that are open, waiting for one if no group is left, and fetches their
  /// groups.
  Status FetchAhead();

  const Context& context_;
  std::span<const ScanPlan> plans_;  // From the current one on.
  const bool stops_at_tiny_files_;
  std::optional<Unopened> put_back_;
  size_t next_batch_ = 0;
  int64_t next_file_ = 0;
  arrow::ArrayVector partitions_;  // Of the batch at `next_batch_`.
  size_t window_ = 0;
  std::deque<Job<Result<std::vector<Group>>>> opening_;
  std::deque<Group> groups_;
  size_t fetching_ = 0;  // The first so many groups.
  int64_t fetching_bytes_ = 0;
  std::shared_ptr<std::atomic<bool>> needs_late_columns_ = std::make_shared<std::atomic<bool>>();
  std::deque<Morsel> planned_;
};

/// Calls `map` for a plan's rows on the engine's threads, and `consume` for its results in order on
/// this one. `map` may run again on fewer rows.
template <typename T>
Status MapMorsels(const Context& context, const ScanPlan& plan,
                  const std::function<Result<T>(MorselRows)>& map,
                  const std::function<Status(const OpenFile&, const T&)>& consume) {
  struct Task {
    Morsel morsel;
    T result;
  };
  const auto map_next = [&](Task& task) {
    return task.morsel.ProcessNext(
        context, [&](MorselRows rows) { return map(std::move(rows)).Value(&task.result); });
  };
  const auto consume_all = [&](Task& task) -> Status {
    while (true) {
      ARROW_RETURN_NOT_OK(consume(task.morsel.row_group->file(), std::exchange(task.result, {})));
      if (task.morsel.empty()) return Status::OK();
      ARROW_RETURN_NOT_OK(context.CheckStop());
      ARROW_RETURN_NOT_OK(map_next(task));
    }
  };
  JobQueue jobs(context);
  ARROW_RETURN_NOT_OK(MorselStream(context, {&plan, 1}).ForEach([&](Morsel morsel) {
    const auto task = std::make_shared<Task>(std::move(morsel));
    return jobs.Submit(
        task->morsel.bytes(), [&, task] { return map_next(*task); },
        [&, task] { return consume_all(*task); });
  }));
  return jobs.Drain();
}

}  // namespace ebro
