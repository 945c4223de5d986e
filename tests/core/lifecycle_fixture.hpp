#pragma once

#include <format>
#include <list>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <gmock/gmock.h>

#include <lastcall/core/lifecycle.hpp>

namespace lastcall {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;

inline constexpr duration forever = duration::max();

/// Describes how a simulated step behaves.
struct step_behavior {
  duration run_time{};
  bool fails = false;
  bool is_cancellable = true;
};
inline constexpr step_behavior failing{.fails = true};
inline constexpr step_behavior until_cancelled{.run_time = forever};
inline constexpr step_behavior hanging{.run_time = forever, .is_cancellable = false};

/// A lifecycle on a manual clock that starts at zero. With the default timeouts, a stop cuts work at 8 s, waits for the
/// cut work until 8.95 s, and creates its report by 9.9 s.
struct lifecycle_fixture {
  explicit lifecycle_fixture(timing timeouts = {})
      : service_lifecycle{timeouts, [this](log_record record) { records.push_back(std::move(record)); },
                          test_scheduler} {
    service_lifecycle.on_phase([this](phase entered) { phases.push_back(entered); });
  }

  /// Returns a step that appends `name` to `events` and stores its context in `contexts` when it starts.
  step make_step(const std::string& name, step_behavior behavior = {}) {
    return [this, name, behavior](const context& step_context, completion done) {
      events.push_back(name);
      contexts[name] = step_context;
      ++running_count;
      const auto finish = [this, behavior, shared_completion = std::make_shared<completion>(std::move(done))] {
        if (!*shared_completion) return;
        --running_count;
        std::exchange(*shared_completion,
                      nullptr)(behavior.fails ? std::make_exception_ptr(std::runtime_error{"broken"}) : nullptr);
      };
      test_scheduler->call_at(add_saturating(test_scheduler->now(), behavior.run_time), finish);
      on_cancel.emplace_back(behavior.is_cancellable ? step_context.cancel : std::stop_token{}, finish);
    };
  }

  void add_resource(const std::string& name, step_behavior open = {}, step_behavior close = {}) {
    service_lifecycle.add_resource(name, make_step("open " + name, open), make_step("close " + name, close));
  }

  /// Starts counted work. Returns false if the work tracker rejects it.
  bool start_work(const std::string& name, step_behavior behavior) {
    auto holder = service_lifecycle.get_work_tracker()->try_hold(name);
    if (!holder) return false;
    const context step_context{.cancel = holder->token()};
    make_step(name, behavior)(step_context, [captured = std::move(holder)](const std::exception_ptr&) {});
    return true;
  }

  void start() {
    service_lifecycle.start();
    test_scheduler->advance();
  }

  /// Advances the clock past the end of the stop, and returns the report.
  report run_until_closed() {
    test_scheduler->advance(1min);
    return service_lifecycle.report().value();
  }

  report stop(stop_request request = {}) {
    service_lifecycle.request_stop(std::move(request));
    return run_until_closed();
  }

  [[nodiscard]] duration get_phase_offset(phase entered) const {
    return service_lifecycle.get_phase_start_time(entered).time_since_epoch();
  }

  /// Returns "message key=text ..." for each record whose message starts with `prefix`.
  [[nodiscard]] std::vector<std::string> get_log_lines(std::string_view prefix) const {
    std::vector<std::string> lines;
    for (const log_record& record : records) {
      if (!record.message.starts_with(prefix)) continue;
      lines.push_back(record.message);
      for (const auto& [key, value] : record.fields) {
        if (const auto* text = std::get_if<std::string>(&value)) lines.back() += ' ' + key + '=' + *text;
      }
    }
    return lines;
  }

  std::shared_ptr<manual_scheduler> test_scheduler = std::make_shared<manual_scheduler>();
  std::vector<log_record> records;
  std::vector<phase> phases;
  std::vector<std::string> events;
  std::map<std::string, context> contexts;
  std::list<std::stop_callback<std::function<void()>>> on_cancel;
  int running_count = 0;
  lifecycle service_lifecycle;
};

/// Returns "name outcome" for each of `results`, followed by its error if it has one.
inline std::vector<std::string> format_outcomes(const std::vector<step_result>& results) {
  std::vector<std::string> lines;
  for (const step_result& result : results) {
    lines.push_back(result.name + ' ' + std::string{to_string(result.outcome)});
    if (!result.error.empty()) lines.back() += ": " + result.error;
  }
  return lines;
}

}  // namespace lastcall
