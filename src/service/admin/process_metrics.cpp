#include "service/admin/process_metrics.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <chrono>
#include <cstddef>
#include <ctime>
#include <fstream>
#include <optional>
#include <ranges>
#include <string>

#include <lastcall/core/from_text.hpp>

#include "os/limits/descriptor_budget.hpp"
#include "service/admin/metric_sample.hpp"

namespace lastcall {
namespace {

/// The fields of /proc/self/stat.
class process_statistics {
 public:
  process_statistics() {
    std::string line;
    std::ifstream file{"/proc/self/stat"};
    std::getline(file, line, '\0');
    // The second field is the program's name in parentheses, which may itself contain spaces and parentheses.
    line.erase(0, line.rfind(')') + 2);
    fields_ = line | std::views::split(' ') | std::ranges::to<std::vector<std::string>>();
  }

  /// Returns the field that has `number` in proc_pid_stat(5), multiplied by `scale`.
  [[nodiscard]] std::optional<double> get_field(std::size_t number, double scale = 1) const {
    constexpr std::size_t first_number = 3;
    if (number - first_number >= fields_.size()) return std::nullopt;
    return from_text<double>::parse(fields_[number - first_number]).transform([scale](double value) {
      return value * scale;
    });
  }

 private:
  std::vector<std::string> fields_;
};

double read_clock_seconds(clockid_t clock_id) noexcept {
  timespec now{};
  ::clock_gettime(clock_id, &now);
  return static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) / 1e9;
}

std::optional<double> get_soft_limit(int resource) noexcept {
  rlimit limit{};
  if (::getrlimit(resource, &limit) != 0) return std::nullopt;
  return static_cast<double>(limit.rlim_cur);
}

}  // namespace

std::vector<prometheus::MetricFamily> collect_process_metrics() {
  using enum prometheus::MetricType;
  std::vector<prometheus::MetricFamily> families;
  const auto add_family = [&families](const char* name, const char* help, std::optional<double> value,
                                      prometheus::MetricType type = Gauge) {
    if (value) families.push_back({name, help, type, {make_sample(*value)}});
  };
  // It is computed once, because alerts take any change of the start time for a restart.
  static const double boot_time = read_clock_seconds(CLOCK_REALTIME) - read_clock_seconds(CLOCK_BOOTTIME);
  const process_statistics statistics;
  const auto start_offset = statistics.get_field(22, 1 / static_cast<double>(::sysconf(_SC_CLK_TCK)));
  add_family("process_cpu_seconds_total", "Total user and system CPU time spent in seconds",
             read_clock_seconds(CLOCK_PROCESS_CPUTIME_ID), Counter);
  add_family("process_start_time_seconds", "Start time of the process since unix epoch in seconds",
             start_offset.transform([](double offset) { return boot_time + offset; }));
  add_family("process_resident_memory_bytes", "Resident memory size in bytes",
             statistics.get_field(24, static_cast<double>(::sysconf(_SC_PAGESIZE))));
  add_family("process_virtual_memory_bytes", "Virtual memory size in bytes", statistics.get_field(23));
  add_family("process_virtual_memory_max_bytes", "Maximum amount of virtual memory available in bytes",
             get_soft_limit(RLIMIT_AS));
  add_family("process_threads", "Number of OS threads in the process", statistics.get_field(20));
  add_family("process_open_fds", "Number of open file descriptors",
             os::count_open_descriptors().transform([](std::size_t count) { return static_cast<double>(count); }));
  add_family("process_max_fds", "Maximum number of open file descriptors", get_soft_limit(RLIMIT_NOFILE));
  return families;
}

}  // namespace lastcall
