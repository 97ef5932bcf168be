#include "log/replay.h"

#include <algorithm>
#include <memory_resource>
#include <ranges>
#include <unordered_map>

#define XXH_INLINE_ALL
#include <arrow/vendored/xxhash.h>

namespace ebro {
namespace {

/// Stands for a name, at a fifth of its size. At 128 bits, no two names share one.
using Key = std::pair<uint64_t, uint64_t>;

struct HashOfKey {
  size_t operator()(const Key& key) const noexcept { return key.first; }
};

Key KeyOf(std::string_view name, uint64_t seed = 0) {
  const XXH128_hash_t hash = XXH3_128bits_withSeed(name.data(), name.size(), seed);
  return {hash.low64, hash.high64};
}

/// The keys of a file action, which are the same for every spelling of its path.
struct Keys {
  Keys(const Location& table, const FileBatch& batch, int64_t row) {
    const std::string_view uri = batch.path(row);
    logical_file = path = IsPlainRelativePath(uri)
                              ? KeyOf(uri)
                              : KeyOf(table.RelativePathOf(uri).value_or(table.NameOf(uri)));
    if (const auto vector = batch.deletion_vector(row)) {
      const Key of_vector = KeyOf(vector->UniqueId(), /*seed=*/1);
      logical_file = {path.first ^ of_vector.first, path.second ^ of_vector.second};
    }
  }

  Key path;
  Key logical_file;
};

/// Takes the log from its end, and keeps the actions that no newer one has overruled. It appends
/// to a state's lists, which so have the newest batch first.
class Reconciler {
 public:
  Reconciler(const Location& table, Detail detail)
      : table_(table), keeps_tombstones_(detail == Detail::kAll) {}

  Status Take(const Context& context, const std::vector<FileActions>& runs, FileState& state) {
    size_t count = 0;
    for (const FileActions& run : runs) count += run.is_add.size();
    if (known_.empty()) known_.reserve(count);
    for (const FileActions& run : runs | std::views::reverse) {
      ARROW_RETURN_NOT_OK(context.CheckStop());
      RowList live;
      RowList tombstones;
      for (auto row = static_cast<uint32_t>(run.is_add.size()); row-- > 0;) {
        const Keys keys(table_, run.rows, row);
        if (std::exchange(known_[keys.logical_file].is_settled, true)) continue;
        if (!run.is_add[row]) {
          if (keeps_tombstones_) tombstones.push_back(row);
        } else if (!std::exchange(known_[keys.path].is_added, true)) {
          live.push_back(row);
        }
      }
      std::ranges::reverse(live);
      std::ranges::reverse(tombstones);
      ARROW_RETURN_NOT_OK(Keep(run.rows, live, state.live));
      ARROW_RETURN_NOT_OK(Keep(run.rows, tombstones, state.tombstones));
    }
    return Status::OK();
  }

  /// For all or a part of the state that the actions build on, once they have all been taken.
  Status TakeBase(const Context& context, const FileState& base, FileState& state) const {
    ARROW_RETURN_NOT_OK(KeepUnsettled(context, base.live, true, state.live));
    return keeps_tombstones_ ? KeepUnsettled(context, base.tombstones, false, state.tombstones)
                             : Status::OK();
  }

 private:
  /// A logical file has one last word, and a path one live file.
  struct Known {
    bool is_settled = false;
    bool is_added = false;
  };

  static Status Keep(const FileBatch& batch, const RowList& rows, FileList& list) {
    if (rows.empty()) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(FileBatch kept, batch.Take(rows));
    list.push_back(std::move(kept));
    return Status::OK();
  }

  Known Find(const Key& key) const {
    const auto found = known_.find(key);
    return found == known_.end() ? Known() : found->second;
  }

  Status KeepUnsettled(const Context& context, const FileList& batches, bool are_live,
                       FileList& list) const {
    const auto unsettled = [&](size_t i) {
      RowList rows;
      for (uint32_t row = 0; row < batches[i].size(); ++row) {
        const Keys keys(table_, batches[i], row);
        if (!Find(keys.logical_file).is_settled && !(are_live && Find(keys.path).is_added))
          rows.push_back(row);
      }
      return batches[i].Take(rows);
    };
    ARROW_ASSIGN_OR_RAISE(
        const FileList kept,
        context.Map<FileBatch>(batches.size(), CountFiles(batches) * 64, unsettled));
    std::ranges::copy_if(kept | std::views::reverse, std::back_inserter(list),
                         [](const FileBatch& it) { return it.size() > 0; });
    return Status::OK();
  }

  const Location& table_;
  const bool keeps_tombstones_;
  std::pmr::monotonic_buffer_resource arena_;
  std::pmr::unordered_map<Key, Known, HashOfKey> known_{&arena_};
};

FileState OldestFirst(FileState state) {
  std::ranges::reverse(state.live);
  std::ranges::reverse(state.tombstones);
  return state;
}

}  // namespace

Result<FileState> Reconcile(const Context& context, const Location& table, const FileState& base,
                            const std::vector<FileActions>& later, int64_t version, Detail detail) {
  FileState state{.version = version, .detail = detail};
  Reconciler reconciler(table, detail);
  ARROW_RETURN_NOT_OK(reconciler.Take(context, later, state));
  ARROW_RETURN_NOT_OK(reconciler.TakeBase(context, base, state));
  return OldestFirst(std::move(state));
}

Status StreamFiles(const Context& context, const Location& table, const LogSegment& segment,
                   bool partitioned, const TakeFiles& take) {
  constexpr int64_t kPartBytes = 1 << 20;
  Reconciler reconciler(table, Detail::kAll);
  for (std::span entries(segment.entries); !entries.empty();) {
    size_t count = 0;
    for (int64_t bytes = 0; count < entries.size() && bytes < kPartBytes;)
      bytes += entries[entries.size() - ++count].file.size;
    ARROW_ASSIGN_OR_RAISE(const auto runs,
                          ReadFileActions(context, table, entries.last(count), Detail::kAll));
    entries = entries.first(entries.size() - count);
    FileState part;
    ARROW_RETURN_NOT_OK(reconciler.Take(context, runs, part));
    ARROW_RETURN_NOT_OK(take(OldestFirst(std::move(part))));
  }
  if (!segment.checkpoint) return Status::OK();
  return StreamCheckpointFiles(context, table, *segment.checkpoint, partitioned,
                               [&](const FileState& base) {
                                 FileState part;
                                 ARROW_RETURN_NOT_OK(reconciler.TakeBase(context, base, part));
                                 return take(OldestFirst(std::move(part)));
                               });
}

}  // namespace ebro
