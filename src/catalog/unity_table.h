#pragma once

#include <atomic>

#include "catalog/unity_client.h"
#include "ebro/committer.h"
#include "ebro/options.h"

namespace ebro {

/// One table of a Unity Catalog, through its Delta API.
class UnityTable final : public Committer {
 public:
  /// `tables` is the path of its schema's tables. `staging` is the catalog's answer for a table
  /// that is yet to be created, and otherwise null.
  UnityTable(std::shared_ptr<UnityClient> client, std::string tables, std::string name,
             std::string id, Json staging);

  Result<RatifiedCommits> Load() override;
  Status Ratify(const Proposal& proposal) override;
  Status NotePublished(int64_t version) override;
  Properties RequiredProperties() const override;

  /// To write with, or failing that to read with.
  Result<Credentials> Vend(std::string_view location);

 private:
  std::string path() const { return tables_ + "/" + name_; }
  Result<Json> LoadOwn();
  Status Create(const Proposal& proposal);
  Status Update(const std::string& updates);

  const std::shared_ptr<UnityClient> client_;
  const std::string tables_;
  const std::string name_;
  const std::string id_;
  const Json staging_;
  std::atomic<bool> exists_;
};

}  // namespace ebro
