#pragma once

#include <algorithm>
#include <csignal>
#include <functional>
#include <map>
#include <optional>
#include <random>
#include <ranges>
#include <string>
#include <utility>
#include <vector>

#include <gmock/gmock.h>

#include "supervisor/supervisor.hpp"

namespace lastcall::cli {

using namespace std::chrono_literals;

enum class simulated_state : std::uint8_t { starting, ready, serving, standby, ending };
enum class simulated_start : std::uint8_t { succeeds, crashes, hangs };

struct simulated_process {
  generation generation_number = 0;
  std::size_t worker_index = 0;
  std::string directory;
  simulated_state state = simulated_state::starting;
  instance_statistics statistics;
  std::uint64_t memory_bytes = 1;
  std::string readiness_error;
  bool is_hung = false;
  bool is_watched = false;
  bool keeps_streams = false;
};

/// A supervisor in manual time, whose launcher simulates processes that start, serve, report and exit by themselves.
struct supervisor_simulation final : launcher {
  explicit supervisor_simulation(const restart_policy& policy, std::uint32_t seed = 1)
      : random{seed},
        target{policy,
               time,
               *this,
               {.log = [](const log_record&) {},
                .on_end = [this](supervisor_report summary) { report = std::move(summary); }},
               {.resolve_program = [this] { return program_settings{.pinned = {.working_directory = directory}}; },
                .measure_memory = [this](std::span<const pid_t> groups) { return list_memory(groups); },
                .jitter_seed = seed}} {
    target.start();
    time.advance(start_delay);
  }

  void launch_instance(const launch_request& request, generation_events& receiver) override {
    events = &receiver;
    processes[request.id] = {.generation_number = request.generation_number,
                             .worker_index = request.worker_index,
                             .directory = request.program.pinned.working_directory,
                             .statistics = {.pid = static_cast<pid_t>(request.id)}};
    max_process_count = std::max(max_process_count, processes.size());
    ++launch_count;
    schedule(request.id, start_delay,
             [this, id = request.id, start = select_start(request)](simulated_process& process) {
               if (start == simulated_start::crashes) return exit(id, {.code = 1});
               if (start == simulated_start::hangs || process.state != simulated_state::starting) return;
               process.state = simulated_state::ready;
               events->on_heartbeat(id);
               send_reports(id, process);
               events->on_ready(id);
             });
  }
  void promote(instance_id id) override {
    EXPECT_THAT(processes.at(id).state, ::testing::AnyOf(simulated_state::ready, simulated_state::standby));
    processes.at(id).state = simulated_state::serving;
  }
  bool enter_standby(instance_id id) override {
    EXPECT_EQ(processes.at(id).state, simulated_state::serving);
    if (supports_standby) processes.at(id).state = simulated_state::standby;
    return supports_standby;
  }
  void set_canary_percent(double percent) override { canary_percent = percent; }
  bool set_watched(instance_id id, bool is_watched) override {
    processes.at(id).is_watched = is_watched;
    return true;
  }
  [[nodiscard]] instance_statistics get_statistics(instance_id id) const override {
    return processes.at(id).statistics;
  }
  void keep_streams(instance_id id, duration /*timeout*/) override { processes.at(id).keeps_streams = true; }
  void request_stop(instance_id id, stop_kind kind, time_point /*deadline*/) override {
    simulated_process& process = processes.at(id);
    process.state = simulated_state::ending;
    if (process.is_hung) return;
    schedule(id, 1ms, [this, id](simulated_process&) { events->on_accepting_stopped(id); });
    if (process.keeps_streams && kind == stop_kind::retire) return;
    schedule(id, select_drain_time(), [this, id](simulated_process&) { exit(id); });
  }
  void kill(instance_id id) override {
    schedule(id, 1ms, [this, id](simulated_process&) { exit(id, {.signal = SIGKILL}); });
  }
  void close(bool /*is_serving*/) override {}
  std::size_t drop_waiting_clients() override { return 0; }

  void exit(instance_id id, os::exit_status status = {}) {
    processes.erase(id);
    events->on_exited(id, status, std::nullopt);
  }
  void restart() { target.restart({.on_result = make_result_handler()}); }
  void roll_back() { target.roll_back(make_result_handler()); }
  /// Requests a restart, and advances the time until its workers have had time to start.
  void deploy() {
    restart();
    time.advance(start_delay + 1ms);
  }

  /// Sends 200 requests a second for `length`, and returns how many failed. `get_error_rate` gives each generation's.
  int send_traffic(duration length, const std::function<double(generation)>& get_error_rate) {
    int error_count = 0;
    for (const time_point end = time.now() + length; time.now() < end; time.advance(5ms)) {
      std::vector<instance_id> candidates = list_in_state(simulated_state::standby);
      if (candidates.empty() || draw(canary_percent / 100)) candidates = list_in_state(simulated_state::serving);
      simulated_process& process = processes.at(candidates.at(random() % candidates.size()));
      const bool fails = draw(get_error_rate(process.generation_number));
      ++process.statistics.response_count;
      process.statistics.error_count += fails ? 1U : 0U;
      error_count += fails ? 1 : 0;
    }
    return error_count;
  }

  bool draw(double probability) { return std::bernoulli_distribution{probability}(random); }
  [[nodiscard]] std::vector<instance_id> list_in_state(simulated_state state) const {
    std::vector<instance_id> ids;
    for (const auto& [id, process] : processes) {
      if (process.state == state) ids.push_back(id);
    }
    return ids;
  }
  [[nodiscard]] std::vector<instance_id> list_serving() const { return list_in_state(simulated_state::serving); }

  manual_scheduler time;
  std::mt19937 random;
  duration start_delay = 50ms;
  std::string directory = "first";
  bool supports_standby = true;
  std::function<simulated_start(const launch_request&)> select_start = [](const launch_request&) {
    return simulated_start::succeeds;
  };
  std::function<duration()> select_drain_time = [] { return 20ms; };

  generation_events* events = nullptr;
  std::map<instance_id, simulated_process> processes;
  std::size_t max_process_count = 0;
  std::size_t launch_count = 0;
  double canary_percent = 100;
  std::size_t request_count = 0;
  std::vector<std::string> results;
  std::optional<supervisor_report> report;
  supervisor target;

 private:
  result_handler make_result_handler() {
    ++request_count;
    return
        [this](const restart_result& result) { results.push_back((result.succeeded ? "ok: " : "") + result.message); };
  }

  void schedule(instance_id id, duration delay, std::function<void(simulated_process&)> action) {
    time.call_at(time.now() + delay, [this, id, callback = std::move(action)] {
      if (processes.contains(id)) callback(processes.at(id));
    });
  }

  void send_reports(instance_id id, const simulated_process& process) {
    schedule(id, 200ms, [this, id](const simulated_process& later) { send_reports(id, later); });
    if (process.is_hung) return;
    if (process.is_watched) events->on_readiness(id, process.readiness_error);
    events->on_heartbeat(id);
  }

  [[nodiscard]] std::vector<std::uint64_t> list_memory(std::span<const pid_t> groups) const {
    return groups | std::views::transform([this](pid_t id) { return processes.at(id).memory_bytes; }) |
           std::ranges::to<std::vector>();
  }
};

}  // namespace lastcall::cli
