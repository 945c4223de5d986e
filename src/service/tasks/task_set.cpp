#include "service/tasks/task_set.hpp"

#include <format>
#include <stdexcept>

namespace lastcall {

task_set::task_set(lifecycle& owner, executors& threads) : lifecycle_{owner}, executors_{threads} {
  owner.on_phase([this](phase entered) { handle_phase(entered); });
}

void task_set::add_periodic(duration period, std::string name, detail::job work) {
  lifecycle_.throw_if_started("a periodic task");
  if (period <= duration::zero())
    throw std::invalid_argument{std::format("the period of task {} must be positive, not {}", name, to_text(period))};
  periodic_tasks_.emplace_back(std::move(name), executors_.make_step(std::move(work)), period);
}

void task_set::add_worker(std::string name, detail::job work) {
  lifecycle_.throw_if_started("a worker");
  workers_.emplace_back(std::move(name), executors_.make_step(std::move(work)));
}

std::pair<context, completion> task_set::track_task(const std::string& name,
                                                    std::function<void(const std::exception_ptr&)> on_finished) {
  auto work_guard = lifecycle_.became_ready() ? lifecycle_.get_work_tracker()->try_hold(name) : std::nullopt;
  if (!work_guard) throw std::runtime_error{std::format("task {} cannot start: the service has stopped", name)};
  const context task_context{
      .stop = work_guard->token(), .cancel = work_guard->token(), .deadline = lifecycle_.get_stop_plan().cut_at};
  return {task_context, [this, name, guard = std::move(work_guard),
                         callback = std::move(on_finished)](const std::exception_ptr& error) mutable {
            const bool is_cut = guard->token().stop_requested();
            if (error && !is_cut) {
              guard->mark_failed();
              log_fields fields{{"name", name}};
              fields.append_range(describe_exception(error));
              lifecycle_.log({.level = log_level::error, .message = "task failed", .fields = std::move(fields)});
            }
            if (callback && !is_cut) callback(error);
            guard.reset();
          }};
}

void task_set::spawn(std::string name, detail::job work) {
  if (!lifecycle_.became_ready()) {
    const std::scoped_lock lock{mutex_};
    if (is_starting_) {
      pending_tasks_.emplace_back(std::move(name), std::move(work));
      return;
    }
  }
  auto [task_context, done] = track_task(name);
  if (executors_.try_start_task(std::move(work), task_context, done)) return;
  done(std::make_exception_ptr(overloaded{}));
  throw overloaded{};
}

void task_set::handle_phase(phase entered) {
  if (entered == phase::lame_duck) drain_stop_source_.request_stop();
  if (entered != phase::run && entered != phase::lame_duck) return;
  std::vector<pending_task> pending_tasks;
  {
    const std::scoped_lock lock{mutex_};
    is_starting_ = false;
    pending_tasks.swap(pending_tasks_);
  }
  for (pending_task& pending : pending_tasks) {
    try {
      spawn(pending.name, std::move(pending.work));
    } catch (const std::runtime_error&) {
      lifecycle_.get_work_tracker()->record_cut({.name = pending.name});
    }
  }
  if (entered != phase::run) return;
  for (const long_lived_task& periodic : periodic_tasks_) schedule_next_run(periodic, lifecycle_.get_scheduler().now());
  for (const long_lived_task& worker : workers_) start_worker(worker);
}

void task_set::schedule_next_run(const long_lived_task& periodic, time_point last_due) {
  const auto missed_count = (lifecycle_.get_scheduler().now() - last_due) / periodic.period;
  const time_point due = add_saturating(last_due + missed_count * periodic.period, periodic.period);
  lifecycle_.get_scheduler().call_at(due, [this, &periodic, due] {
    if (lifecycle_.get_phase() != phase::run) return;
    auto [task_context, done] = track_task(
        periodic.name, [this, &periodic, due](const std::exception_ptr&) { schedule_next_run(periodic, due); });
    periodic.run(task_context, std::move(done));
  });
}

void task_set::start_worker(const long_lived_task& worker) {
  auto [task_context, done] = track_task(worker.name, [this, &worker](const std::exception_ptr& error) {
    if (!error && drain_stop_source_.stop_requested()) return;
    const std::string description =
        error ? "failed: " + get_exception_message(error) : "returned while the service was running";
    lifecycle_.request_stop({.cause = "failure", .failure = std::format("worker {} {}", worker.name, description)});
  });
  task_context.stop = drain_stop_source_.get_token();
  worker.run(task_context, std::move(done));
}

}  // namespace lastcall
