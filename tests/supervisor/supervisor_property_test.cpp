// Runs the supervisor's policy through seeded random sequences of faults and commands.

#include <ranges>
#include <set>

#include "core/property.hpp"
#include "os/signals/stop_signal_protocol.hpp"
#include "os/systemd/service_manager.hpp"
#include "supervisor/supervisor_simulation.hpp"

namespace lastcall::cli {
namespace {

bool generate_flag() {
  return generate_in_range(0, 2) == 1;
}

restart_policy generate_restart_policy() {
  restart_policy policy{.grace = 500ms, .retire_timeout = 1s, .start_timeout = 700ms, .hang_timeout = 1s};
  policy.max_retiring = generate_in_range<std::size_t>(1, 4);
  policy.crash_limit = generate_flag() ? 3 : 1000;
  policy.stop_first = generate_in_range(0, 10) == 0;
  if (policy.stop_first) return policy;
  policy.worker_count = generate_in_range<std::size_t>(1, 4);
  if (generate_flag()) policy.rollback_window = 600ms;
  const bool has_window = policy.rollback_window > 0ms;
  if (has_window && generate_flag()) policy.canary_percent = 25;
  if (generate_flag()) policy.max_surge = has_window ? policy.worker_count : generate_in_range<std::size_t>(1, 4);
  if (generate_flag()) policy.recycling.max_request_count = 1000;
  if (generate_flag()) policy.stream_drain_timeout = 800ms;
  return policy;
}

void apply_random_event(supervisor_simulation& simulation) {
  const auto kind = simulation.random() % 10;
  if (kind < 2) {
    simulation.directory = simulation.draw(0.5) ? "first" : "second";
    return simulation.restart();
  }
  if (kind == 2) return simulation.roll_back();
  if (simulation.processes.empty()) return;
  const auto index = static_cast<std::ptrdiff_t>(simulation.random() % simulation.processes.size());
  auto& [id, process] = *std::next(simulation.processes.begin(), index);
  if (kind == 3) return simulation.exit(id, {.signal = SIGSEGV});
  if (kind == 4) process.is_hung = !process.is_hung;
  if (kind == 5) process.readiness_error = process.readiness_error.empty() ? "unready" : "";
  if (kind == 6 || kind == 7) process.statistics.response_count += 500;
  if (kind == 7) process.statistics.error_count += 500;
}

void check_supervisor_invariants(const supervisor_simulation& simulation, const restart_policy& policy) {
  std::set<std::size_t> serving_indexes;
  std::size_t counted_process_count = 0;
  bool can_serve = false;
  for (const simulated_process& process : simulation.processes | std::views::values) {
    if (process.state == simulated_state::serving) RC_ASSERT(serving_indexes.insert(process.worker_index).second);
    can_serve = can_serve || process.state == simulated_state::ready || process.state == simulated_state::standby;
    if (!process.keeps_streams && process.state != simulated_state::ending) ++counted_process_count;
  }
  RC_ASSERT(!can_serve || !serving_indexes.empty());
  RC_ASSERT(counted_process_count <= policy.worker_count + policy.max_surge.value_or(policy.worker_count));
  RC_ASSERT(!policy.stop_first || simulation.processes.size() <= 1U);
}

void run_random_events(supervisor_simulation& simulation, const restart_policy& policy, int event_count) {
  simulation.select_start = [&simulation](const launch_request&) {
    if (simulation.draw(0.85)) return simulated_start::succeeds;
    return simulation.draw(0.7) ? simulated_start::crashes : simulated_start::hangs;
  };
  simulation.select_drain_time = [&simulation] { return simulation.draw(0.8) ? 20ms : 1h; };
  for (int index = 0; index < event_count; ++index) {
    apply_random_event(simulation);
    check_supervisor_invariants(simulation, policy);
    simulation.time.advance(simulation.random() % (simulation.draw(0.5) ? 30 : 400) * 1ms);
    check_supervisor_invariants(simulation, policy);
  }
}

/// Ends all faults, and checks that exactly one process for each worker remains, and serves.
void check_recovery(supervisor_simulation& simulation, const restart_policy& policy) {
  simulation.select_start = [](const launch_request&) { return simulated_start::succeeds; };
  simulation.select_drain_time = [] { return 20ms; };
  for (simulated_process& process : simulation.processes | std::views::values) process.readiness_error.clear();
  simulation.time.advance(20s);
  RC_ASSERT(simulation.results.size() == simulation.request_count);
  if (simulation.report) {
    RC_ASSERT(simulation.report->exit_code != 0 && policy.crash_limit == 3U);
    return;
  }
  RC_ASSERT(simulation.list_serving().size() == policy.worker_count);
  RC_ASSERT(simulation.processes.size() == policy.worker_count);
  RC_ASSERT(std::ranges::none_of(simulation.processes | std::views::values, &simulated_process::is_hung));
}

TEST(SupervisorProperty, KeepsServingLeaksNoProcessAndMeetsDeadline) {
  const auto property = [] {
    const restart_policy policy = generate_restart_policy();
    supervisor_simulation simulation{policy, generate_in_range<std::uint32_t>(1, 1'000'000)};
    run_random_events(simulation, policy, generate_in_range(0, 60));
    if (generate_flag()) check_recovery(simulation, policy);

    if (generate_flag()) {
      simulation.target.stop();
    } else {
      simulation.target.interrupt();
    }
    apply_random_event(simulation);
    simulation.time.advance(policy.grace + os::kill_margin + 1ms);
    RC_ASSERT(simulation.report.has_value());
    RC_ASSERT(simulation.processes.empty());
    RC_ASSERT(simulation.results.size() == simulation.request_count);
  };
  check_property(property, 100);
}

}  // namespace
}  // namespace lastcall::cli
