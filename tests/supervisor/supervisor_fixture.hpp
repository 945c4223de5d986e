#pragma once

#include <array>
#include <format>
#include <system_error>
#include <utility>

#include <gmock/gmock.h>

#include "supervisor/supervisor.hpp"

namespace lastcall::cli {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

/// A supervisor in manual time, whose launcher only records its calls.
struct supervisor_fixture final : launcher {
  explicit supervisor_fixture(restart_policy policy = {}, bool is_serving = true)
      : target{policy,
               time,
               *this,
               {.log = [](const log_record&) {},
                .on_deadline = [this](duration time_left) { deadlines.push_back(time_left); },
                .on_end = [this](supervisor_report summary) { report = std::move(summary); }}} {
    target.start();
    if (is_serving) events->on_ready(1);
    calls.clear();
  }

  void launch_instance(const launch_request& request, generation_events& receiver) override {
    if (is_program_missing) throw std::system_error{ENOENT, std::generic_category(), "cannot run"};
    events = &receiver;
    calls.push_back(std::format("launch {}", request.id));
  }
  void request_stop(generation id, stop_kind kind, time_point /*deadline*/) override {
    constexpr std::array names{"retire", "retire_promptly", "stop", "interrupt", "force"};
    calls.push_back(std::format("{} {}", names[std::to_underlying(kind)], id));
  }
  void kill(generation id) override { calls.push_back(std::format("kill {}", id)); }
  void publish_cut_count(std::uint64_t total) override { published_cut_count = total; }
  void close(bool /*is_serving*/) override { calls.emplace_back("close"); }
  std::size_t drop_waiting_clients() override { return waiting_count; }

  void restart(restart_completion completion = restart_completion::old_stopped_accepting) {
    const auto record = [this](const restart_result& result) {
      results.push_back((result.succeeded ? "ok: " : "") + result.message);
    };
    target.restart({.on_result = record, .completion = completion});
  }
  /// Requests a restart and completes it, so that generation `id` serves.
  void replace_with(generation id) {
    restart();
    events->on_ready(id);
    events->on_accepting_stopped(id - 1);
  }
  void exit(generation id, os::exit_status status = {}, std::optional<std::uint64_t> cut_count = {}) const {
    events->on_exited(id, status, cut_count);
  }
  void extend(generation id, duration time_left, extension_kind kind = extension_kind::fixed) const {
    events->on_extension(id, time_left, kind);
  }
  /// Advances the time by `delay`, and returns the calls since the previous `take_calls`.
  std::vector<std::string> take_calls(duration delay = {}) {
    time.advance(delay);
    return std::exchange(calls, {});
  }
  /// Returns -1 if the supervisor has not ended.
  [[nodiscard]] int get_exit_code() const { return report ? report->exit_code : -1; }

  manual_scheduler time;
  generation_events* events = nullptr;
  std::vector<std::string> calls;
  std::vector<std::string> results;
  std::vector<duration> deadlines;
  std::optional<supervisor_report> report;
  std::uint64_t published_cut_count = 0;
  std::size_t waiting_count = 0;
  bool is_program_missing = false;
  supervisor target;
};

}  // namespace lastcall::cli
