#pragma once

#include <mutex>

#include "ebro/committer.h"
#include "storage/location.h"

namespace ebro {

/// The store of a catalog-managed table. In it, the log holds exactly the ratified commits, under
/// the names that they have once published, so that nothing above need know which are.
class ManagedLog final : public ObjectStore {
 public:
  /// The table at `plain`, as seen through one.
  static Location Over(const Location& plain, std::shared_ptr<Committer> committer);

  ManagedLog(Location plain, std::shared_ptr<Committer> committer)
      : plain_(std::move(plain)), committer_(std::move(committer)) {}

  Committer& committer() const { return *committer_; }

  /// Stages a commit, has it ratified, and publishes it. Answers as `Claim` does.
  Result<std::string> Propose(const Proposal& proposal, std::string_view text);

  /// As far as the catalog said when it was last asked.
  bool Permits(Upkeep upkeep);

  /// Asks the catalog.
  Status Refresh();

  Result<std::vector<ObjectInfo>> List(const std::string& directory,
                                       std::string_view first_name) override;
  Result<ObjectInfo> Stat(const std::string& path) override;
  Result<std::string> Get(const std::string& path) override;
  Result<std::unique_ptr<ObjectReader>> Open(const std::string& path, int64_t size_hint) override;
  Status Sync(const std::string& directory, std::span<const std::string> paths) override;
  Status PutIfAbsent(const std::string& path, std::string_view bytes,
                     Durability durability) override;

  Result<std::unique_ptr<ObjectWriter>> Create(const std::string& path) override {
    return store().Create(path);
  }
  Status Put(const std::string& path, std::string_view bytes) override {
    return store().Put(path, bytes);
  }
  Status Delete(const std::string& path) override { return store().Delete(path); }
  Result<std::vector<ObjectInfo>> ListTree(const std::string& directory,
                                           const Wanted& wanted) override {
    return store().ListTree(directory, wanted);
  }
  Result<bool> RemoveDirectory(const std::string& path) override {
    return store().RemoveDirectory(path);
  }
  bool is_remote() const override { return plain_.is_remote(); }

 private:
  ObjectStore& store() const { return plain_.store(); }
  RatifiedCommits Known();
  std::string StagedPath(const StagedCommit& commit) const;

  /// Unset unless the path is that of a commit in the log.
  std::optional<int64_t> CommitAt(std::string_view path) const;

  /// Unset for a commit that is known to be published. Fails for one that is not ratified.
  Result<std::optional<StagedCommit>> FindStaged(int64_t version);

  /// Where the bytes of an object are.
  Result<std::string> Resolve(const std::string& path);

  /// Puts a file that may be there already, but only with these bytes.
  Status PutOnce(const std::string& path, std::string_view bytes);

  /// In order, whichever writer they are from.
  Status PublishAll();

  const Location plain_;
  const std::shared_ptr<Committer> committer_;
  std::mutex mutex_;
  RatifiedCommits known_;
};

/// Fails if the table's catalog does not permit some upkeep. `what` names that for the message.
Status CheckPermitted(const Location& table, Upkeep upkeep, std::string_view what);

/// For upkeep that is only ever skipped.
bool IsPermitted(const Location& table, Upkeep upkeep);

}  // namespace ebro
