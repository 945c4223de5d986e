#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include <lastcall/core/deadline.hpp>
#include <lastcall/core/health.hpp>
#include <lastcall/core/log.hpp>
#include <lastcall/core/phase.hpp>
#include <lastcall/core/report.hpp>
#include <lastcall/core/scheduler.hpp>
#include <lastcall/core/step.hpp>
#include <lastcall/core/work.hpp>

namespace lastcall {

class traffic_monitor;

/// Identifies which process serves after this one stops, as reported by its supervisor.
enum class succession : std::uint8_t {
  unknown,    ///< No supervisor has reported it.
  successor,  ///< This process retires unnoticed: it has no lame duck or `on_drain` hook, and stays ready.
  none,       ///< No process follows, so this one owns its inherited sockets and closes them.
};

struct stop_request {
  std::string cause = "requested";  ///< The cause that the log and the report show.
  bool lame_duck = true;            ///< If false, the lame duck is skipped, or ended early.
  std::string failure{};            ///< An error message. If it is not empty, the exit code is 1.
  lastcall::succession succession = succession::unknown;
};

/// Runs a service from startup to shutdown, with no I/O of its own. It opens resources in order and runs checks. On a
/// stop it waits for tracked work, cuts work that overruns, runs hooks, closes resources in reverse order and creates a
/// report, all within one deadline.
///
/// Call the `add_` and `on_` functions before `start`; afterwards they throw `std::logic_error`. Every other function
/// is thread-safe. Steps and phase observers run on the scheduler, and must not block it.
class lifecycle {
 public:
  /// Log records are discarded if `log` is empty. Pass a `manual_scheduler` to control time in a test.
  explicit lifecycle(timing timeouts = {}, log_sink log = {},
                     std::shared_ptr<lastcall::scheduler> event_scheduler = std::make_shared<thread_scheduler>());
  lifecycle(const lifecycle&) = delete;
  lifecycle& operator=(const lifecycle&) = delete;
  /// Halts the scheduler. It does not stop the service: call `request_stop` and `wait` first.
  ~lifecycle();

  /// Adds a resource. `close` runs only if `open` succeeded, and never while tracked work remains.
  void add_resource(std::string name, step open, step close);
  /// Adds a periodic health check, which fails if it completes with an error or exceeds `options.timeout`. Runs of one
  /// check never overlap. Throws `std::invalid_argument` for a duplicate `name` or a duration that is not positive.
  void add_check(std::string name, step check, check_options options = {});
  /// Adds a critical check that has no step, and fails until `set_check_result` makes it pass. It does not delay
  /// startup. Throws `std::invalid_argument` for a duplicate `name`.
  void add_manual_check(std::string name);
  /// Sets the result of the manual check `name`: it passes if `error` is empty. `health()` shows the result when this
  /// returns. Changes after the first pass are logged. Throws `std::invalid_argument` if there is no such check.
  void set_check_result(std::string_view name, const std::string& error);

  /// Adds a hook that runs when the service becomes ready. If it fails, the service stops. Hooks of each kind run one
  /// at a time, in registration order, and only in a service that became ready.
  void on_ready(std::string name, step hook);
  /// Adds a hook that runs when a stop begins, after the `on_ready` hooks have ended. A retirement skips it.
  void on_drain(std::string name, step hook);
  /// Adds a hook that runs after the drain, before the resources are closed.
  void on_shutdown(std::string name, step hook);

  /// Calls `observer` for each phase that is entered, in order.
  void on_phase(std::function<void(lastcall::phase)> observer);
  /// Calls `observer` when the deadline is set or shortened. The call is synchronous, on the thread that requested the
  /// stop and under the lifecycle's lock, so `observer` must not call the lifecycle.
  void on_deadline(std::function<void(const stop_plan&)> observer);

  /// Begins startup and returns immediately. Throws `std::logic_error` if it is called twice.
  void start();
  /// Begins a stop without blocking; `get_phase()` has changed when it returns. A later request joins the stop in
  /// progress, and a request before `start` takes effect in `start`.
  void request_stop(stop_request request = {});
  /// Sets the total time of a stop whose succession is `successor`, which is otherwise `timing::grace`. If such a stop
  /// is under way, its deadline moves to `timeout` from now, unless it is already earlier.
  void set_retire_timeout(duration timeout);
  /// Requests a stop, cuts running work immediately, and moves the deadline to at most `timeout` from now.
  void force_stop(std::string cause, duration timeout);

  /// Blocks until startup ends. Returns true if the service became ready, or false if it began to stop first.
  bool wait_until_ready();
  /// Blocks until a stop has been requested and has ended, but never past its deadline, and returns its report. Throws
  /// `std::logic_error` before `start`.
  lastcall::report wait();
  /// Returns the report, or nullopt until the stop has ended.
  [[nodiscard]] std::optional<lastcall::report> report() const;

  /// Returns the current phase. It takes no lock.
  [[nodiscard]] lastcall::phase get_phase() const noexcept { return phase_.load(std::memory_order_acquire); }
  /// Returns the current state. It takes no lock.
  [[nodiscard]] lastcall::state state() const noexcept { return to_state(get_phase()); }
  /// Returns true if startup has succeeded. If it has not, no handler may run, even during the drain.
  [[nodiscard]] bool became_ready() const noexcept { return became_ready_.load(std::memory_order_acquire); }
  /// Returns the succession of the stop, which is `unknown` until a stop request sets it.
  [[nodiscard]] lastcall::succession get_succession() const noexcept {
    return succession_.load(std::memory_order_acquire);
  }
  /// Returns true once a stop request has had `lame_duck = false`, as for SIGINT. A retirement alone does not count.
  [[nodiscard]] bool is_interrupted() const noexcept { return interrupted_.load(std::memory_order_acquire); }
  /// Returns the timeouts that were passed to the constructor.
  [[nodiscard]] const timing& get_timing() const noexcept;
  /// Returns the latest check results. A retiring service stays ready while its critical checks pass.
  [[nodiscard]] lastcall::health health() const;
  /// Returns the deadlines of the stop, which are `never` until a stop begins.
  [[nodiscard]] stop_plan get_stop_plan() const;
  /// Returns the time at which phase `entered` began, or `never` if it has not.
  [[nodiscard]] time_point get_phase_start_time(lastcall::phase entered) const;

  /// Returns the tracker of the work that a stop waits for.
  [[nodiscard]] const std::shared_ptr<work_tracker>& get_work_tracker() const noexcept;
  /// Returns the scheduler on which steps and phase observers run.
  [[nodiscard]] lastcall::scheduler& get_scheduler() const noexcept;
  /// Returns the library's record of the arriving requests, from which an adaptive lame duck is derived.
  [[nodiscard]] traffic_monitor& get_traffic_monitor() const noexcept { return *traffic_; }
  /// Passes `record` to the log sink, unless its level is below that of `set_log_level`.
  void log(log_record record) const;
  /// Sets the lowest level that reaches the log sink, which is `info` by default.
  void set_log_level(log_level min_level) noexcept { log_level_.store(min_level, std::memory_order_relaxed); }
  /// Returns true if a record at `level` reaches the log sink. It takes no lock.
  [[nodiscard]] bool logs_at(log_level level) const noexcept {
    return level >= log_level_.load(std::memory_order_relaxed);
  }

  /// Throws `std::logic_error` if `start` has been called. `description` names what was being added, as in "a hook".
  void throw_if_started(std::string_view description) const;

 private:
  class machine;
  std::atomic<lastcall::phase> phase_{phase::start};
  std::atomic<bool> became_ready_{false};
  std::atomic<bool> interrupted_{false};
  std::atomic<lastcall::succession> succession_{succession::unknown};
  std::atomic<log_level> log_level_{log_level::info};
  std::unique_ptr<traffic_monitor> traffic_;
  std::unique_ptr<machine> machine_;
};

}  // namespace lastcall
