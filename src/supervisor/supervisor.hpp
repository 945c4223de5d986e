#pragma once

// Decides when to start, replace and stop the workers of a program, and performs no I/O. Each process is an instance,
// with the states of instance_state.hpp. Event handlers only record what happened, and `advance` then launches
// whatever is missing. The member functions are grouped by the file that defines them.

#include <functional>
#include <memory>
#include <optional>
#include <random>
#include <span>
#include <string>
#include <vector>

#include <lastcall/core/log.hpp>
#include <lastcall/core/scheduler.hpp>

#include "supervisor/launcher.hpp"
#include "supervisor/policy/instance_table.hpp"
#include "supervisor/policy/release_monitor.hpp"
#include "supervisor/restart_policy.hpp"
#include "supervisor/restart_request.hpp"
#include "supervisor/supervisor_status.hpp"

namespace lastcall::cli {

struct supervisor_report {
  int exit_code = 0;
  std::string failure;                  ///< A failure that the program could not report itself.
  std::uint64_t retired_cut_count = 0;  ///< The work that replaced instances cut during the whole run.
  std::uint64_t unaccepted_count = 0;   ///< Clients that were still waiting at the end.

  [[nodiscard]] log_record to_log() const;
};

struct supervisor_observers {
  log_sink log;
  /// Called when every worker of the first generation has become ready.
  std::function<void()> on_first_ready = [] {};
  std::function<void()> on_stopping = [] {};
  /// Receives the maximum remaining time of the stop, when the stop begins and whenever an instance extends it.
  std::function<void(duration)> on_deadline = [](duration) {};
  /// Called after each event that may have changed the result of `get_status`.
  std::function<void()> on_change = [] {};
  /// Called once, after the last instance has exited.
  std::function<void(supervisor_report)> on_end;
};

/// The supervisor's inputs, other than the clock and the launcher.
struct supervisor_environment {
  /// Returns the program for one restart. It may throw `std::runtime_error`, which fails that restart.
  std::function<program_settings()> resolve_program = [] { return program_settings{}; };
  /// Returns the memory of each process group, in bytes.
  std::function<std::vector<std::uint64_t>(std::span<const pid_t>)> measure_memory = [](std::span<const pid_t> groups) {
    return std::vector<std::uint64_t>(groups.size());
  };
  std::minstd_rand::result_type jitter_seed = std::random_device{}();
};

/// Call every member function on the scheduler, and halt the scheduler before destroying the supervisor.
class supervisor final : generation_events {
 public:
  supervisor(restart_policy policy, scheduler& time, launcher& programs, supervisor_observers observers,
             supervisor_environment environment = {});

  /// Launches the first generation, unless a restart has already done so.
  void start();
  /// Requests a restart. `request` receives the result of a generation that is launched after this call, once its
  /// rollback window has ended. All requests that wait for the same launch share its result.
  void restart(restart_request request = {});
  /// Undoes the restart that is starting or in its rollback window. It fails if there is none, or no standby remains.
  void roll_back(result_handler on_result);
  /// Begins the stop, as SIGTERM does for a service.
  void stop();
  /// Begins the stop with no lame duck, as SIGINT does. A repeated call cuts the remaining work.
  void interrupt();
  [[nodiscard]] supervisor_status get_status() const;
  /// Returns the generation that worker 0 last belonged to, or 1 if it has not served yet.
  [[nodiscard]] generation get_current_generation() const noexcept;

 private:
  /// The only transitions are to a later enumerator.
  enum class run_state : std::uint8_t { starting, running, stopping, ended };

  /// The state of one worker index, which outlasts its instances.
  struct worker_slot {
    instance_id last_promoted = 0;
    generation generation_number = 0;  ///< The generation that a replacement joins.
    std::shared_ptr<release> source;   ///< The release that a replacement runs.
    time_point next_launch = time_point::min();
    std::size_t failure_count = 0;  ///< The consecutive failures.
    std::uint64_t restart_count = 0;
    duration min_memory_recycle_age{};
  };

  /// A result that is reported once the instances in `predecessors` have stopped accepting, or have exited.
  struct pending_result {
    restart_result result;
    std::vector<restart_request> requests;
    std::vector<instance_id> predecessors;
    std::string retirement_failure;  ///< Describes the first unclean exit of a predecessor.
  };

  struct rollback_window {
    release_monitor monitor;
    time_point ends_at;
    generation previous_generation = 0;
    std::shared_ptr<release> previous_release;
  };

  /// One restart. It waits for its first launch, replaces the workers, and then may have a rollback window.
  struct rollout {
    generation generation_number = 0;  ///< It is 0 until the first launch.
    std::shared_ptr<release> source;
    pending_result outcome;
    std::optional<rollback_window> window;
  };

  // supervisor.cpp launches and promotes instances.
  /// Launches instances, reports results or ends the run, if that has become possible. Every event handler calls it
  /// last.
  void advance();
  void launch_replacements();
  /// Returns true if `worker_index` may be launched now. Otherwise it may shorten retirements, to allow that soon.
  bool prepare_launch(std::size_t worker_index, launch_cause cause);
  [[nodiscard]] bool is_within_max_surge(std::size_t worker_index, launch_cause cause) const;
  void launch(std::size_t worker_index, launch_cause cause);
  void on_ready(instance_id id) override;
  void on_not_ready(instance_id id, std::string reason) override;
  void promote(instance_record& record);
  void take_over(instance_record& record, bool keeps_standby);
  [[nodiscard]] bool is_stopping() const noexcept { return state_ >= run_state::stopping; }

  // policy/supervisor_rollout.cpp runs a restart, and reports its result.
  void advance_rollout();
  void promote_rollout_workers();
  void launch_rollout_workers();
  void abort_rollout(const std::string& reason);
  void finish_rollout(restart_outcome outcome, const std::string& message);
  void report_results();
  void on_accepting_stopped(instance_id id) override;
  /// Returns true if `record` belongs to the restart that is in progress.
  [[nodiscard]] bool is_candidate(const instance_record& record) const;

  // policy/supervisor_window.cpp runs the rollback window.
  void begin_window();
  void schedule_window_tick();
  void handle_window_tick();
  void on_readiness(instance_id id, const std::string& error) override;
  /// Returns the serving and standby instances of the new generation, or those of the old one.
  std::vector<instance_record*> select_window_instances(bool are_candidates);
  generation_sample sample_window_instances(bool are_candidates);
  void route_window_requests();
  void end_watches();
  void end_window_if_confirmed();
  void accept_release();
  void reject_release(const std::string& reason, std::vector<restart_request> rollback_requests = {});
  void mark_overwritten_releases();
  [[nodiscard]] bool is_silent(const instance_record& record) const;
  [[nodiscard]] bool is_in_window() const noexcept { return rollout_ && rollout_->window; }

  // policy/supervisor_failure.cpp handles failed starts, crashes and hangs.
  void on_start_failed(instance_id id, const std::string& reason) override;
  void on_stopping(instance_id id) override;
  void on_exited(instance_id id, os::exit_status status, std::optional<std::uint64_t> cut_count) override;
  void on_heartbeat(instance_id id) override;
  void fail_start(const instance_record& record, const std::string& reason, int exit_code);
  void handle_crash(const instance_record& record, const std::string& reason, int exit_code);
  void handle_hang(instance_record& record);
  /// Applies the loss of `record` to the restart in progress, which may end.
  void update_rollout_after_loss(const instance_record& record, const std::string& reason);
  void recover_from_failure(const instance_record& record, const std::string& reason, int exit_code);
  duration schedule_retry(worker_slot& slot);
  void reset_failures_if_stable(const instance_record& record);
  void schedule_watchdog_tick(instance_id id);
  void handle_watchdog_tick(instance_id id);

  // policy/supervisor_sampling.cpp samples the instances, for recycling and for the baseline of a rollback window.
  void schedule_sampling_tick(std::uint64_t tick_index);
  void sample_baseline();
  response_counts take_new_responses(instance_record& record);
  void check_recycle_limits(bool measures_memory);
  void check_memory_limit(instance_record& record, std::uint64_t memory_bytes);
  void request_recycle(instance_record& record, recycle_cause cause, const std::string& reason);
  recycle_limits draw_recycle_limits();

  // policy/supervisor_stop.cpp stops instances by their deadlines, and stops the service.
  void retire(instance_record& record, bool may_keep_streams);
  void retire_promptly(instance_record& record);
  void on_extension(instance_id id, duration time_left, extension_kind kind) override;
  void on_frozen(instance_id id) override;
  void on_launcher_failed() override;
  void set_deadline(instance_record& record, time_point deadline);
  void kill(instance_record& record);
  void abandon_after(instance_id id, duration timeout);
  void account_for_exit(const instance_record& record, os::exit_status status, std::optional<std::uint64_t> cut_count);
  void begin_stop();
  void announce_deadline() const;
  void end_run();
  void record_failure(int exit_code, std::string failure);

  // policy/supervisor_status.cpp describes the supervisor and its instances.
  [[nodiscard]] std::string describe_instance(const instance_record& record) const;
  [[nodiscard]] std::string describe_serving_workers() const;
  [[nodiscard]] std::string describe_progress() const;
  void log(log_level level, std::string message, const instance_record& record, log_fields fields = {}) const;
  void log_generation(log_level level, std::string message, generation number) const;
  void set_last_failure(const std::string& message) { history_.last_failure = {message, time_.now()}; }

  const restart_policy policy_;
  scheduler& time_;
  launcher& programs_;
  const supervisor_observers observers_;
  const supervisor_environment environment_;
  std::minstd_rand jitter_;
  const time_point started_at_;

  run_state state_ = run_state::starting;
  instance_table instances_;
  std::vector<worker_slot> slots_;
  instance_id last_instance_ = 0;
  generation last_generation_ = 0;

  std::vector<restart_request> queued_requests_;  ///< They wait for the end of `rollout_`.
  std::optional<rollout> rollout_;
  std::vector<pending_result> pending_results_;
  response_history recent_responses_;  ///< Those of the serving workers, outside rollback windows.

  time_point first_interrupt_ = never;
  supervisor_history history_;
  supervisor_report report_;
};

}  // namespace lastcall::cli
