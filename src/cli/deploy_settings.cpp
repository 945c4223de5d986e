#include "cli/deploy_settings.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <format>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "os/limits/capacity.hpp"
#include "service/settings/setting_types.hpp"

namespace lastcall::cli {
namespace {

/// A number above 0 and at most 100, with an optional percent sign.
struct percentage {
  double value = 0;
};

}  // namespace
}  // namespace lastcall::cli

template <>
struct lastcall::from_text<lastcall::cli::percentage> {
  static std::optional<cli::percentage> parse(std::string_view text) {
    if (text.ends_with('%')) text.remove_suffix(1);
    const double value = from_text<double>::parse(text).value_or(0);
    return value > 0 && value <= 100 ? std::optional{cli::percentage{value}} : std::nullopt;
  }
  static std::string expected() { return "a percentage above 0 and at most 100, such as 10"; }
};

namespace lastcall::cli {
namespace {

constexpr std::size_t max_worker_count = 256;

template <class T>
std::optional<T> read_unless_off(detail::setting_source& source, std::string_view name, std::string_view help) {
  return source.read<or_off<T>>(name, help, "off", flag_or_prefixed).value_or(or_off<T>{}).value;
}

/// Adds an error for the setting that was read last, unless `is_valid` is true.
void require_last_setting(detail::setting_source& source, bool is_valid, std::string_view expected) {
  if (is_valid) return;
  source.add_error(std::format("{} must be {}", source.get_declarations().back().get_origin_name(), expected));
}

/// Returns zero for `off`.
duration read_optional_duration(detail::setting_source& source, std::string_view name, std::string_view help) {
  const duration value = read_unless_off<duration>(source, name, help).value_or(duration::zero());
  const bool is_in_range = value >= std::chrono::milliseconds{100} && value <= std::chrono::days{365};
  // A number with no unit is in milliseconds, so the lower limit catches a value that was meant as seconds.
  require_last_setting(source, value == duration::zero() || is_in_range, "from 100ms to 365 days, such as 30s, or off");
  return value;
}

bool is_setting_given(const detail::setting_source& source, std::string_view name) {
  return std::ranges::any_of(source.get_declarations(), [name](const auto& setting) {
    return setting.name == name && setting.value_text && setting.value_text != setting.default_text;
  });
}

}  // namespace

void read_deploy_settings(detail::setting_source& source, restart_policy& policy) {
  policy.rollback_window = read_optional_duration(
      source, "ROLLBACK_WINDOW", "Keep the old generation this long, and return to it if the new one fails");
  policy.stream_drain_timeout = read_optional_duration(
      source, "STREAM_DRAIN_TIMEOUT", "How long WebSockets and subscriptions stay on a replaced process");

  recycle_limits& limits = policy.recycling;
  if (const auto size = read_unless_off<byte_count>(source, "MAX_MEMORY",
                                                    "Replace a worker whose process group uses this much memory")) {
    require_last_setting(source, size->value >= 1'000'000, "at least 1MB, such as 512M, or off");
    limits.max_memory_bytes = size->value;
  }
  if (const auto count =
          read_unless_off<item_count>(source, "MAX_REQUESTS", "Replace a worker after this many requests")) {
    require_last_setting(source, count->value > 0, "at least 1, or off");
    limits.max_request_count = count->value;
  }
  if (const auto age = read_unless_off<duration>(source, "MAX_AGE", "Replace a worker that has served this long")) {
    require_last_setting(source, *age >= std::chrono::milliseconds{100}, "at least 100ms, such as 12h, or off");
    limits.max_age = age;
  }
}

void read_worker_settings(detail::setting_source& source, restart_policy& policy) {
  if (const auto count = source.read<or_auto<std::size_t>>(
          "WORKERS", "Number of app processes, or auto for one per CPU", "1", flag_or_prefixed)) {
    policy.worker_count = count->value.value_or(std::min(os::count_usable_cpus(), max_worker_count));
    require_last_setting(source, policy.worker_count >= 1 && policy.worker_count <= max_worker_count,
                         std::format("from 1 to {}, or auto", max_worker_count));
  }
  policy.max_surge =
      read_unless_off<std::size_t>(source, "MAX_SURGE", "Maximum number of processes in addition to --workers");
  require_last_setting(source, policy.max_surge != 0U,
                       "at least 1, because a new worker starts before the old one stops");
  if (const auto share = read_unless_off<percentage>(
          source, "CANARY", "Percentage of the requests that a new generation gets during --rollback-window")) {
    policy.canary_percent = share->value;
  }
}

void check_deploy_conflicts(detail::setting_source& source, const restart_policy& policy, bool is_sticky) {
  const bool has_workers = is_setting_given(source, "WORKERS");
  const bool has_window = policy.rollback_window > duration::zero();
  const bool has_canary = policy.canary_percent < 100;
  const auto overlapping_flags = std::to_array<std::pair<std::string_view, bool>>({
      {"--workers", has_workers},
      {"--max-surge", policy.max_surge.has_value()},
      {"--rollback-window", has_window},
      {"--stream-drain-timeout", policy.stream_drain_timeout > duration::zero()},
      {"--max-memory", policy.recycling.max_memory_bytes.has_value()},
      {"--max-requests", policy.recycling.max_request_count.has_value()},
      {"--max-age", policy.recycling.max_age.has_value()},
  });
  for (const auto& [flag, is_used] : overlapping_flags) {
    if (!policy.stop_first || !is_used) continue;
    source.add_error(std::format("{} conflicts with --stop-first, because it runs two processes at once", flag));
  }
  if (has_canary && !has_window) source.add_error("--canary needs --rollback-window, which is how long it lasts");
  if (is_sticky && !has_workers && !has_canary) {
    source.add_error("--sticky needs several --workers, or --canary: otherwise one process gets every request");
  }
  if (policy.max_surge && !has_workers) source.add_error("--max-surge needs several --workers");
  if (has_window && policy.max_surge.value_or(policy.worker_count) < policy.worker_count) {
    source.add_error(
        std::format("--max-surge {0} conflicts with --rollback-window, which keeps all {1} old workers "
                    "beside the new ones: raise --max-surge to {1}, or omit it",
                    policy.max_surge.value_or(0), policy.worker_count));
  }
}

}  // namespace lastcall::cli
