#include "os/limits/capacity.hpp"

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <fstream>
#include <sstream>
#include <string>
#include <thread>
#include <utility>
#include <vector>

namespace lastcall::os {
namespace {

std::atomic<rlim_t> original_descriptor_limit = RLIM_INFINITY;

/// Lowers `cpu_count` to a cgroup's quota, rounded up. An unlimited quota reads as "max" (version 2) or -1 (version 1).
void apply_quota(std::size_t& cpu_count, std::istream& quota_file, std::istream& period_file) {
  std::int64_t quota = 0;
  std::int64_t period = 0;
  if (quota_file >> quota && period_file >> period && quota > 0 && period > 0) {
    cpu_count = std::min(cpu_count, static_cast<std::size_t>((quota + period - 1) / period));
  }
}

bool lists_controller(const std::string& list, const std::string& controller) {
  return ("," + list + ",").contains("," + controller + ",");
}

struct cgroup_mount {
  std::filesystem::path mount_point;
  std::filesystem::path group = "/";  ///< The cgroup that appears at `mount_point`.
};

/// Returns the mounts of the version 1 hierarchy that has `controller`, or of version 2 if that is empty.
std::vector<cgroup_mount> find_cgroup_mounts(const std::filesystem::path& root, const std::string& controller) {
  std::vector<cgroup_mount> mounts;
  std::ifstream table{root / "proc/self/mountinfo"};
  for (std::string line; std::getline(table, line);) {
    // Each line is: ID, parent ID, device, root, mount point, ... " - " type, source, options.
    std::string ignored;
    std::string group;
    std::string mount_point;
    std::istringstream{line} >> ignored >> ignored >> ignored >> group >> mount_point;
    const bool matches = controller.empty() ? line.contains(" - cgroup2 ")
                                            : line.contains(" - cgroup ") &&
                                                  lists_controller(line.substr(line.rfind(' ') + 1), controller);
    if (matches) mounts.emplace_back(mount_point, group);
  }
  return mounts;
}

/// Returns the directories of this process's cgroup and of its ancestors, for a version 1 `controller`, or for version
/// 2 if that is empty. Some may not exist.
std::vector<std::filesystem::path> find_cgroup_directories(const std::filesystem::path& root,
                                                           const std::string& controller = "") {
  const std::filesystem::path default_mount_point = "/sys/fs/cgroup";
  std::vector<cgroup_mount> mounts = find_cgroup_mounts(root, controller);
  mounts.emplace_back(default_mount_point / controller);
  std::filesystem::path own_group = "/";
  std::ifstream memberships{root / "proc/self/cgroup"};
  for (std::string id, controllers, group; std::getline(memberships, id, ':') &&
                                           std::getline(memberships, controllers, ':') &&
                                           std::getline(memberships, group);) {
    if (!lists_controller(controllers, controller)) continue;
    own_group = group;
    mounts.emplace_back(default_mount_point / controllers);  // A combined hierarchy, such as cpu,cpuacct.
  }

  std::vector<std::filesystem::path> directories;
  for (const auto& [mount_point, mounted_group] : mounts) {
    std::filesystem::path relative = own_group.lexically_relative(mounted_group);
    if (relative.native().starts_with("..")) relative.clear();  // The mount shows only another subtree.
    directories.push_back(root / mount_point.relative_path());
    for (const auto& component : relative) directories.push_back(directories.back() / component);
  }
  return directories;
}

std::size_t get_soft_limit(decltype(RLIMIT_AS) resource) noexcept {
  rlimit limit{};
  ::getrlimit(resource, &limit);
  return limit.rlim_cur;
}

}  // namespace

std::size_t count_usable_cpus(const std::filesystem::path& root) {
  cpu_set_t allowed{};
  std::size_t cpu_count = ::sched_getaffinity(0, sizeof allowed, &allowed) == 0
                              ? static_cast<std::size_t>(CPU_COUNT(&allowed))
                              : std::thread::hardware_concurrency();

  for (const auto& group : find_cgroup_directories(root, "cpu")) {
    std::ifstream quota{group / "cpu.cfs_quota_us"};
    std::ifstream period{group / "cpu.cfs_period_us"};
    apply_quota(cpu_count, quota, period);
  }
  for (const auto& group : find_cgroup_directories(root)) {
    std::ifstream quota_and_period{group / "cpu.max"};
    apply_quota(cpu_count, quota_and_period, quota_and_period);
  }
  return std::max<std::size_t>(cpu_count, 1);
}

std::size_t get_usable_memory(const std::filesystem::path& root) {
  const auto installed = static_cast<std::size_t>(::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE));
  std::size_t bytes = std::min({installed, get_soft_limit(RLIMIT_AS), get_soft_limit(RLIMIT_DATA)});
  const auto apply = [&bytes](const std::filesystem::path& file) {
    if (std::size_t limit = 0; std::ifstream{file} >> limit && limit > 0) bytes = std::min(bytes, limit);
  };
  for (const auto& group : find_cgroup_directories(root, "memory")) apply(group / "memory.limit_in_bytes");
  for (const auto& group : find_cgroup_directories(root)) {
    apply(group / "memory.max");
    apply(group / "memory.high");  // Above it, the kernel throttles the process.
  }
  return bytes;
}

std::size_t get_descriptor_limit() noexcept {
  return get_soft_limit(RLIMIT_NOFILE);
}

void raise_descriptor_limit() noexcept {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  if (limit.rlim_cur == limit.rlim_max) return;
  original_descriptor_limit = std::exchange(limit.rlim_cur, limit.rlim_max);
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

void restore_descriptor_limit() noexcept {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = std::min(limit.rlim_cur, original_descriptor_limit.load());
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace lastcall::os
