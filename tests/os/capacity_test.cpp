#include "os/limits/capacity.hpp"

#include <sched.h>

#include <format>

#include "os/fixtures.hpp"

namespace lastcall::os {
namespace {

std::size_t count_affinity_cpus() {
  cpu_set_t allowed{};
  ::sched_getaffinity(0, sizeof allowed, &allowed);
  return CPU_COUNT(&allowed);
}

TEST(UsableCpus, EqualsAffinityCountWithoutLowerQuota) {
  const temporary_directory root;
  EXPECT_EQ(count_usable_cpus(root.path), count_affinity_cpus());
  root.write("proc/self/cgroup", "0::/\n");
  root.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  root.write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  for (const char* quota : {"max 100000\n", "900000000 100\n", "1 0\n", ""}) {
    root.write("sys/fs/cgroup/cpu.max", quota);
    EXPECT_EQ(count_usable_cpus(root.path), count_affinity_cpus()) << quota;
  }
}

TEST(UsableMemory, EqualsLowestOfPhysicalMemoryAndCgroupLimits) {
  const temporary_directory root;
  const std::size_t installed = get_usable_memory(root.path);
  root.write("proc/self/cgroup", "0::/pod/app\n");
  root.write("sys/fs/cgroup/pod/app/memory.max", "max\n");
  root.write("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
  EXPECT_EQ(get_usable_memory(root.path), installed);
  root.write("sys/fs/cgroup/pod/memory.max", "2000000\n");
  EXPECT_EQ(get_usable_memory(root.path), 2'000'000U);
  root.write("sys/fs/cgroup/memory/memory.limit_in_bytes", "1000000\n");
  EXPECT_EQ(get_usable_memory(root.path), 1'000'000U);
  root.write("proc/self/cgroup", "4:memory:/old/app\n");
  root.write("sys/fs/cgroup/memory/old/memory.limit_in_bytes", "500000\n");
  EXPECT_EQ(get_usable_memory(root.path), 500'000U);
}

TEST(UsableCpus, EqualsLowestAncestorQuotaRoundedUp) {
  const temporary_directory root;
  root.write("proc/self/cgroup", "1:name=other:/x\n0::/pod/app\n");
  root.write("sys/fs/cgroup/pod/app/cpu.max", "110000 100000\n");
  EXPECT_EQ(count_usable_cpus(root.path), std::min<std::size_t>(count_affinity_cpus(), 2));
  root.write("sys/fs/cgroup/pod/cpu.max", "10000 100000\n");
  EXPECT_EQ(count_usable_cpus(root.path), 1U);
}

TEST(UsableMemory, ReadsMemoryHigh) {
  const temporary_directory root;
  root.write("proc/self/cgroup", "0::/system.slice/app.service\n");
  root.write("sys/fs/cgroup/system.slice/app.service/memory.max", "4000000\n");
  root.write("sys/fs/cgroup/system.slice/app.service/memory.high", "max\n");
  EXPECT_EQ(get_usable_memory(root.path), 4'000'000U);
  root.write("sys/fs/cgroup/system.slice/memory.high", "3000000\n");
  EXPECT_EQ(get_usable_memory(root.path), 3'000'000U);
}

TEST(UsableMemory, FindsNestedCgroupThroughMountTable) {
  const temporary_directory root;
  root.write("proc/self/cgroup", "3:hugetlb,memory:/docker/abc/worker\n");
  root.write("proc/self/mountinfo",
             "30 25 0:27 /docker/abc /cgroups/mem rw shared:9 - cgroup none rw,hugetlb,memory\n"
             "31 25 0:28 /docker/other /other rw - cgroup none rw,pids\n");
  root.write("other/memory.limit_in_bytes", "1000\n");
  root.write("cgroups/mem/worker/memory.limit_in_bytes", "700000\n");
  EXPECT_EQ(get_usable_memory(root.path), 700'000U);
}

TEST(UsableCpus, ReadsNestedVersion1QuotasInSeparateAndCombinedHierarchies) {
  for (const auto& [controllers, mount_point] :
       {std::pair<std::string, std::string>{"cpu", "cpu"}, {"cpu,cpuacct", "cpu,cpuacct"}, {"cpuacct,cpu", "cpu"}}) {
    for (const std::string group : {"/slice", "/slice/app"}) {
      const temporary_directory root;
      root.write("proc/self/cgroup", "5:cpuset:/other\n4:" + controllers + ":/slice/app\n0::/\n");
      const std::string directory = std::format("sys/fs/cgroup/{}{}", mount_point, group);
      root.write(directory + "/cpu.cfs_quota_us", "50000\n");
      root.write(directory + "/cpu.cfs_period_us", "100000\n");
      EXPECT_EQ(count_usable_cpus(root.path), 1U) << controllers << ' ' << directory;
    }
  }
}

TEST(UsableCpus, ReadsVersion1Quota) {
  const temporary_directory root;
  root.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "100000\n");
  root.write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(count_usable_cpus(root.path), 1U);
}

}  // namespace
}  // namespace lastcall::os
