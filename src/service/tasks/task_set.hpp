#pragma once

#include <deque>
#include <mutex>
#include <stop_token>
#include <string>
#include <vector>

#include <lastcall/core/lifecycle.hpp>

#include "service/tasks/executors.hpp"

namespace lastcall {

/// Runs a service's one-off tasks, periodic tasks and workers as tracked work.
class task_set {
 public:
  task_set(lifecycle& owner, executors& threads);

  /// Implements `service::spawn`. Thread-safe.
  void spawn(std::string name, detail::job work);
  void add_periodic(duration period, std::string name, detail::job work);
  void add_worker(std::string name, detail::job work);

 private:
  struct long_lived_task {
    std::string name;
    step run;
    duration period{};
  };
  /// A task that was spawned during start-up, and waits until the service is ready.
  struct pending_task {
    std::string name;
    detail::job work;
  };

  void handle_phase(phase entered);
  void schedule_next_run(const long_lived_task& periodic, time_point last_due);
  void start_worker(const long_lived_task& worker);
  /// Registers a task with the work tracker, and returns its context and completion handler. `on_finished` receives the
  /// task's exception, or null, unless the task was cut. Throws `std::runtime_error` if last call has ended.
  std::pair<context, completion> track_task(const std::string& name,
                                            std::function<void(const std::exception_ptr&)> on_finished = {});

  lifecycle& lifecycle_;
  executors& executors_;
  std::deque<long_lived_task> periodic_tasks_;
  std::deque<long_lived_task> workers_;
  std::stop_source drain_stop_source_;
  std::mutex mutex_;  ///< Guards `pending_tasks_` and `is_starting_`.
  std::vector<pending_task> pending_tasks_;
  bool is_starting_ = true;
};

}  // namespace lastcall
