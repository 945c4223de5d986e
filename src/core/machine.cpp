#include "core/machine.hpp"

#include <algorithm>
#include <cassert>
#include <format>
#include <ranges>
#include <utility>

#include "core/traffic_monitor.hpp"

namespace lastcall {

lifecycle::machine::machine(lifecycle& owner, timing timeouts, log_sink log,
                            std::shared_ptr<lastcall::scheduler> event_scheduler)
    : owner_{owner},
      timeouts_{timeouts},
      log_{[&owner, sink = std::move(log)](log_record record) {
        if (sink && owner.logs_at(record.level)) sink(std::move(record));
      }},
      scheduler_{std::move(event_scheduler)},
      work_{std::make_shared<work_tracker>(
          scheduler_, [this, event_scheduler = scheduler_] { event_scheduler->post([this] { check_idle(); }); })} {
  phase_start_times_.fill(never);
}

bool lifecycle::machine::advance(lastcall::phase next) {
  if (!is_valid_transition(owner_.get_phase(), next)) return false;
  phase_start_times_[std::to_underlying(next)] = scheduler_->now();
  if (next == phase::run) owner_.became_ready_.store(true, std::memory_order_release);
  owner_.phase_.store(next, std::memory_order_release);
  scheduler_->post([this, next] { enter(next); });
  changed_.notify_all();
  return true;
}

void lifecycle::machine::move_to(lastcall::phase next) {
  assert(scheduler_->owns_this_thread());
  const std::scoped_lock lock{mutex_};
  advance(next);
}

void lifecycle::machine::stop(stop_request request) {
  if (failure_.empty()) failure_ = request.failure;
  if (!request.lame_duck) owner_.interrupted_.store(true, std::memory_order_release);
  if (!is_started_) {
    if (!pending_stop_) pending_stop_ = std::move(request);
    return;
  }
  // A stop that has entered the lame duck cannot become a retirement, and a retirement cannot become another stop.
  const bool is_too_late_to_retire =
      request.succession == succession::successor && owner_.get_phase() >= phase::lame_duck;
  if (owner_.get_succession() == succession::unknown && !is_too_late_to_retire) owner_.succession_ = request.succession;
  if (request.succession == succession::successor) request.lame_duck = false;
  if (owner_.get_phase() < phase::lame_duck) {
    cause_ = std::move(request.cause);
    counts_at_stop_ = work_->get_summary().counts;
    const time_point now = scheduler_->now();
    set_stop_plan(make_stop_plan());
    advance(phase::lame_duck);
    scheduler_->call_at(add_saturating(now, timeouts_.lame_duck), [this] { end_lame_duck(); });
  }
  const bool has_lame_duck = timeouts_.adaptive_lame_duck || timeouts_.lame_duck > duration::zero();
  if (!request.lame_duck || !owner_.became_ready() || !has_lame_duck) advance(phase::last_call);
}

stop_plan lifecycle::machine::make_stop_plan() const {
  const duration total = owner_.get_succession() == succession::successor ? retire_timeout_ : timeouts_.grace;
  const time_point deadline = add_saturating(scheduler_->now(), total);
  const duration cleanup = total < timeouts_.grace ? std::min(timeouts_.cleanup, total / 5) : timeouts_.cleanup;
  return {.cut_at = deadline - cleanup, .deadline = deadline};
}

void lifecycle::machine::set_stop_plan(stop_plan next) {
  plan_ = next;
  for (const auto& observer : deadline_observers_) observer(plan_);
  changed_.notify_all();
  scheduler_->call_at(plan_.cut_at, [this] {
    move_to(phase::last_call);
    move_to(work_->close_if_idle() ? phase::close : phase::cut);
  });
  scheduler_->call_at(plan_.get_cut_deadline(), [this] { move_to(phase::close); });
  scheduler_->call_at(plan_.get_report_deadline(), [this] {
    move_to(phase::close);
    move_to(phase::closed);
  });
}

void lifecycle::machine::open_resources() {
  // The lock is needed because `start` may still be applying `pending_stop_`.
  if (const std::scoped_lock lock{mutex_}; owner_.get_phase() != phase::start) return;
  const auto fail_startup = [this](std::string error_message) {
    owner_.request_stop({.cause = "start-up", .failure = std::move(error_message)});
  };
  scheduler_->call_at(add_saturating(scheduler_->now(), timeouts_.start_timeout), [this, fail_startup] {
    if (owner_.get_phase() != phase::start) return;
    const std::string resource = resources_.get_opening_name();
    fail_startup(std::format("not ready within {}: still {}", to_text(timeouts_.start_timeout),
                             resource.empty() ? "running checks" : "opening " + resource));
  });
  resources_.open_all([this, fail_startup](std::string failure) {
    if (failure.empty()) {
      checks_.start([this] { move_to(phase::run); });
    } else {
      fail_startup(std::move(failure));
    }
  });
}

void lifecycle::machine::enter(lastcall::phase entered) {
  assert(scheduler_->owns_this_thread());
  assert(entered <= owner_.get_phase());
  log_({.level = log_level::debug, .message = "entering phase", .fields = {{"phase", to_string(entered)}}});
  // Cancel before notifying the observers, so that work started by an observer's own cut is not missed.
  if (entered == phase::cut) {
    log_({.level = log_level::warning,
          .message = "drain timeout expired: cutting " + to_text(work_->get_summary().running)});
    work_->cancel_all();
  }
  for (const auto& observer : phase_observers_) observer(entered);
  switch (entered) {
    case phase::start:
      open_resources();
      break;
    case phase::run:
      enter_run();
      break;
    case phase::lame_duck:
      enter_lame_duck();
      break;
    case phase::last_call:
    case phase::cut:
      call_when_idle(never, [this] { move_to(phase::close); });
      break;
    case phase::close:
      enter_close();
      break;
    case phase::closed: {
      const std::scoped_lock lock{mutex_};
      if (!report_) report_ = make_report();
      log_(report_->to_log());
      changed_.notify_all();
    }
  }
}

void lifecycle::machine::enter_run() {
  ready_hooks_running_ = true;
  ready_hooks_.run({
      .get_step_options = [this](std::size_t) -> std::optional<step_options> {
        if (owner_.get_phase() != phase::run) return std::nullopt;
        return step_options{.activity = "on_ready hook"};
      },
      .on_result =
          [this](const step_result& result) {
            if (result.outcome == outcome::done || owner_.get_phase() != phase::run) return;
            owner_.request_stop({.cause = "start-up",
                                 .failure = std::format("on_ready hook {} failed: {}", result.name, result.error)});
          },
      .on_end =
          [this] {
            ready_hooks_running_ = false;
            run_drain_hooks();
          },
  });
}

void lifecycle::machine::enter_lame_duck() {
  {
    const std::scoped_lock lock{mutex_};
    log_({.message = "stopping",
          .fields = {{"cause", cause_}, {"within", to_text(plan_.deadline - scheduler_->now())}}});
    log_({.level = log_level::debug,
          .message = "stop planned",
          .fields = {{"cut_in", to_text(plan_.cut_at - scheduler_->now())},
                     {"running", to_text(work_->get_summary().running)}}});
  }
  resources_.stop_opening();
  checks_.stop();
  ready_hooks_.cancel();
  should_run_drain_hooks_ = owner_.get_succession() != succession::successor;
  run_drain_hooks();
  scheduler_->call_at(scheduler_->now() + std::chrono::seconds{1}, [this] { log_drain_progress(); });
}

// The drain hooks wait for the `on_ready` hooks, so that a service never deregisters before it has registered.
void lifecycle::machine::run_drain_hooks() {
  if (!should_run_drain_hooks_ || ready_hooks_running_ || !owner_.became_ready()) return;
  drain_hooks_.run({.get_step_options = [this](std::size_t) -> std::optional<step_options> {
    if (owner_.get_phase() >= phase::cut) return std::nullopt;
    return step_options{.activity = "on_drain hook", .cancel_at = owner_.get_stop_plan().cut_at};
  }});
}

void lifecycle::machine::log_drain_progress() {
  const lastcall::phase current = owner_.get_phase();
  if (current == phase::closed) return;
  const time_point now = scheduler_->now();
  const stop_plan plan = owner_.get_stop_plan();
  const bool is_lame_duck = current == phase::lame_duck;
  time_point end = current == phase::last_call ? plan.cut_at : plan.deadline;
  if (is_lame_duck) end = get_lame_duck_end();
  const std::string awaited =
      is_lame_duck ? "load balancers to stop sending requests" : to_text(work_->get_summary().running);
  if (end > now && !awaited.empty()) {
    log_({.message = "waiting for " + awaited,
          .fields = {{"phase", std::string{to_string(current)}}, {"left", to_text(end - now)}}});
  }
  // A retirement can last minutes, so log less often once it exceeds the grace period.
  const bool is_long = now - owner_.get_phase_start_time(phase::lame_duck) > timeouts_.grace;
  scheduler_->call_at(now + std::chrono::seconds{is_long ? 10 : 1}, [this] { log_drain_progress(); });
}

void lifecycle::machine::call_when_idle(time_point deadline, std::function<void()> callback) {
  on_idle_ = std::move(callback);
  scheduler_->call_at(deadline, [this, wait_id = ++idle_wait_id_] {
    if (wait_id == idle_wait_id_ && on_idle_) std::exchange(on_idle_, nullptr)();
  });
  work_->watch_for_idle();
  check_idle();
}

void lifecycle::machine::check_idle() {
  assert(scheduler_->owns_this_thread());
  if (on_idle_ && work_->close_if_idle()) std::exchange(on_idle_, nullptr)();
}

// Each step's timeout is half of the remaining time, or 7/8 for the last step. Most steps are nearly instant, so this
// gives a slow step far more than an equal share, and still leaves time for each later step.
step_options lifecycle::machine::make_cleanup_options(std::string activity, std::size_t remaining_steps) const {
  const time_point now = scheduler_->now();
  const duration remaining = owner_.get_stop_plan().get_report_deadline() - now;
  const duration timeout = remaining_steps > 1 ? remaining / 2 : remaining * 7 / 8;
  return {.activity = std::move(activity),
          .cancel_at = now + timeout,
          .abandon_at = now + timeout + std::min<duration>(remaining / 8, std::chrono::milliseconds{100}),
          .work_remains = !work_->is_idle()};
}

void lifecycle::machine::enter_close() {
  on_idle_ = nullptr;
  shutdown_hooks_.run({
      .get_step_options = [this](std::size_t remaining) -> std::optional<step_options> {
        if (!owner_.became_ready() || owner_.get_phase() == phase::closed) return std::nullopt;
        return make_cleanup_options("on_shutdown hook", remaining + resources_.get_close_steps().size());
      },
      .on_end =
          [this] {
            const time_point now = scheduler_->now();
            call_when_idle(now + (owner_.get_stop_plan().get_report_deadline() - now) / 2,
                           [this] { close_resources(); });
          },
  });
}

void lifecycle::machine::close_resources() {
  assert(owner_.get_phase() >= phase::close);
  for (named_step& close_step : resources_.get_close_steps()) close_steps_.add(std::move(close_step));
  close_steps_.run({
      .get_step_options = [this](std::size_t remaining) -> std::optional<step_options> {
        if (!work_->is_idle() || owner_.get_phase() == phase::closed) return std::nullopt;
        step_options options = make_cleanup_options("closing", remaining);
        options.abandon_at = never;  // The step may still be using resources that were opened earlier.
        return options;
      },
      .on_end = [this] { move_to(phase::closed); },
  });
}

report lifecycle::machine::make_report() const {
  const time_point now = scheduler_->now();
  const auto get_phase_duration = [&](lastcall::phase measured_phase) {
    const auto* const start_time = &phase_start_times_[std::to_underlying(measured_phase)];
    return *start_time == never
               ? duration::zero()
               : std::min(now, *std::min_element(start_time + 1, phase_start_times_.end())) - *start_time;
  };
  work_summary work = work_->get_summary();
  lastcall::report result{.cause = cause_,
                          .failure = failure_,
                          .lame_duck_time = get_phase_duration(phase::lame_duck),
                          .last_call_time = get_phase_duration(phase::last_call),
                          .cut_time = get_phase_duration(phase::cut),
                          .close_time = get_phase_duration(phase::close),
                          .during_stop = work.counts - counts_at_stop_,
                          .in_total = work.counts,
                          .cut = work_->get_cut_items()};
  const time_point stop_time = phase_start_times_[std::to_underlying(phase::lame_duck)];
  result.traffic_time = std::max(owner_.traffic_->get_last_arrival().value_or(stop_time), stop_time) - stop_time;
  // The counters only increase, but a response that was never delivered has not finished.
  result.during_stop.finished -= std::min(result.during_stop.finished, work.undelivered_from_stop);
  result.in_total.finished -= std::min(result.in_total.finished, work.undelivered);
  // A resource stays open if the deadline expires before closing begins, or if its open step succeeds after that.
  const std::vector<step_result> close_results = close_steps_.get_results();
  for (const named_step& unclosed : resources_.get_close_steps() | std::views::reverse |
                                        std::views::drop(close_results.size()) | std::views::reverse) {
    result.resources.push_back({.name = unclosed.name});
  }
  result.resources.append_range(close_results);
  if (!work_->is_idle()) result.stuck = std::move(work.running);
  if (owner_.became_ready()) {
    if (owner_.get_succession() != succession::successor) result.hooks = drain_hooks_.get_results();
    result.hooks.append_range(shutdown_hooks_.get_results());
  }
  return result;
}

}  // namespace lastcall
