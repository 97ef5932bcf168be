#include "base/process_limits.h"

#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <limits>
#include <optional>
#include <thread>
#include <vector>

#include <absl/strings/escaping.h>
#include <absl/strings/str_split.h>

namespace ebro {
namespace {

using std::filesystem::path;

bool ListContains(std::string_view comma_separated, std::string_view item) {
  return std::ranges::contains(std::vector<std::string_view>(absl::StrSplit(comma_separated, ',')),
                               item);
}

/// This process's path in the hierarchy of a version 1 `controller`, or if empty, of version 2.
std::optional<path> FindOwnCgroup(std::string_view controller) {
  std::ifstream file("/proc/self/cgroup");
  for (std::string line; std::getline(file, line);) {
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() == 3 && ListContains(fields[1], controller)) return fields[2];
  }
  return std::nullopt;
}

/// The directories of that cgroup and of its ancestors that are mounted.
std::vector<path> FindCgroupDirectories(std::string_view controller) {
  std::vector<path> directories;
  const std::optional<path> cgroup = FindOwnCgroup(controller);
  std::ifstream file("/proc/self/mountinfo");
  for (std::string line; cgroup && std::getline(file, line);) {
    // "ID PARENT DEVICE ROOT MOUNT_POINT ... - TYPE SOURCE OPTIONS", with octal escapes in paths.
    const std::vector<std::string_view> fields = absl::StrSplit(line, ' ');
    std::string root;
    std::string mount_point;
    if (fields.size() < 10 || fields.end()[-3] != (controller.empty() ? "cgroup2" : "cgroup") ||
        (!controller.empty() && !ListContains(fields.back(), controller)) ||
        !absl::CUnescape(fields[3], &root) || !absl::CUnescape(fields[4], &mount_point))
      continue;
    const path relative = cgroup->lexically_relative(root);
    if (std::ranges::contains(relative, "..")) continue;
    directories.emplace_back(mount_point);
    for (const path& name : relative) directories.push_back(directories.back() / name);
  }
  return directories;
}

/// "max" and -1 mean that there is no limit.
std::optional<int64_t> ReadLimit(std::istream& file) {
  int64_t limit = 0;
  return file >> limit && limit > 0 ? std::optional(limit) : std::nullopt;
}

int CountUsableCores() {
  cpu_set_t allowed;
  int64_t core_count = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                           ? CPU_COUNT(&allowed)
                           : std::thread::hardware_concurrency();
  const auto apply_quota = [&](std::istream& quota_file, std::istream& period_file) {
    const auto quota = ReadLimit(quota_file);
    const auto period = ReadLimit(period_file);
    if (quota && period) core_count = std::min(core_count, (*quota + *period - 1) / *period);
  };
  for (const path& directory : FindCgroupDirectories("")) {
    std::ifstream file(directory / "cpu.max");
    apply_quota(file, file);
  }
  for (const path& directory : FindCgroupDirectories("cpu")) {
    std::ifstream quota_file(directory / "cpu.cfs_quota_us");
    std::ifstream period_file(directory / "cpu.cfs_period_us");
    apply_quota(quota_file, period_file);
  }
  return std::max(1, static_cast<int>(core_count));
}

int64_t CountUsableBytes() {
  int64_t size_bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  const auto apply_limit = [&](const path& name) {
    std::ifstream file(name);
    size_bytes = std::min(size_bytes, ReadLimit(file).value_or(INT64_MAX));
  };
  for (const path& directory : FindCgroupDirectories("")) {
    apply_limit(directory / "memory.max");
    apply_limit(directory / "memory.high");
  }
  for (const path& directory : FindCgroupDirectories("memory"))
    apply_limit(directory / "memory.limit_in_bytes");
  return size_bytes;
}

}  // namespace

ProcessLimits ProcessLimits::Read() { return {CountUsableCores(), CountUsableBytes()}; }

int64_t ReadResidentBytes() {
  int64_t virtual_page_count = 0;
  int64_t resident_page_count = 0;
  std::ifstream("/proc/self/statm") >> virtual_page_count >> resident_page_count;
  return resident_page_count * sysconf(_SC_PAGESIZE);
}

void DisableHugePages(const void* address) {
  std::ifstream mappings("/proc/self/maps");
  void* begin = nullptr;
  void* end = nullptr;
  for (char separator = 0; mappings >> begin >> separator >> end;
       mappings.ignore(std::numeric_limits<std::streamsize>::max(), '\n')) {
    if (address >= begin && address < end)
      madvise(begin, static_cast<char*>(end) - static_cast<char*>(begin), MADV_NOHUGEPAGE);
  }
}

}  // namespace ebro
