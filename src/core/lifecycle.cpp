#include <algorithm>
#include <format>
#include <stdexcept>

#include <lastcall/core/lifecycle.hpp>

#include "core/machine.hpp"
#include "core/traffic_monitor.hpp"

namespace lastcall {

lifecycle::lifecycle(timing timeouts, log_sink log, std::shared_ptr<lastcall::scheduler> event_scheduler)
    : traffic_{std::make_unique<traffic_monitor>(timeouts)},
      machine_{std::make_unique<machine>(*this, timeouts, std::move(log), std::move(event_scheduler))} {}

lifecycle::~lifecycle() {
  machine_->scheduler_->halt();
}

void lifecycle::throw_if_started(std::string_view description) const {
  const std::scoped_lock lock{machine_->mutex_};
  if (machine_->is_started_)
    throw std::logic_error{std::format("{} must be added before the service starts", description)};
}

void lifecycle::add_resource(std::string name, step open, step close) {
  throw_if_started("a resource");
  machine_->resources_.add(std::move(name), std::move(open), std::move(close));
}

void lifecycle::add_check(std::string name, step check, check_options options) {
  throw_if_started("a check");
  machine_->checks_.add({.name = std::move(name), .run = std::move(check)}, options);
}

void lifecycle::add_manual_check(std::string name) {
  throw_if_started("a check");
  machine_->checks_.add_manual(std::move(name));
}

void lifecycle::set_check_result(std::string_view name, const std::string& error) {
  machine_->checks_.set_manual_result(name, error);
}

void lifecycle::on_ready(std::string name, step hook) {
  throw_if_started("a hook");
  machine_->ready_hooks_.add({.name = std::move(name), .run = std::move(hook)});
}

void lifecycle::on_drain(std::string name, step hook) {
  throw_if_started("a hook");
  machine_->drain_hooks_.add({.name = std::move(name), .run = std::move(hook)});
}

void lifecycle::on_shutdown(std::string name, step hook) {
  throw_if_started("a hook");
  machine_->shutdown_hooks_.add({.name = std::move(name), .run = std::move(hook)});
}

void lifecycle::on_phase(std::function<void(lastcall::phase)> observer) {
  throw_if_started("an observer");
  machine_->phase_observers_.push_back(std::move(observer));
}

void lifecycle::on_deadline(std::function<void(const stop_plan&)> observer) {
  throw_if_started("an observer");
  machine_->deadline_observers_.push_back(std::move(observer));
}

void lifecycle::start() {
  machine& self = *machine_;
  const std::scoped_lock lock{self.mutex_};
  if (std::exchange(self.is_started_, true)) throw std::logic_error{"start() has already been called"};
  self.phase_start_times_.front() = self.scheduler_->now();
  self.scheduler_->post([&self] { self.enter(phase::start); });
  if (self.pending_stop_) self.stop(*self.pending_stop_);
}

void lifecycle::request_stop(stop_request request) {
  const std::scoped_lock lock{machine_->mutex_};
  machine_->stop(std::move(request));
}

void lifecycle::set_retire_timeout(duration timeout) {
  machine& self = *machine_;
  const std::scoped_lock lock{self.mutex_};
  self.retire_timeout_ = timeout;
  if (get_phase() < phase::lame_duck || get_succession() != succession::successor) return;
  const stop_plan new_plan = self.make_stop_plan();
  if (new_plan.deadline >= self.plan_.deadline) return;
  // A running hook's timeout was derived from the old deadline, so cancel it early enough to close the resources.
  if (get_phase() == phase::close) self.scheduler_->call_at(new_plan.cut_at, [&self] { self.work_->cancel_all(); });
  self.set_stop_plan({.cut_at = std::min(new_plan.cut_at, self.plan_.cut_at), .deadline = new_plan.deadline});
}

const timing& lifecycle::get_timing() const noexcept {
  return machine_->timeouts_;
}

void lifecycle::force_stop(std::string cause, duration timeout) {
  machine& self = *machine_;
  const std::scoped_lock lock{self.mutex_};
  self.stop({.cause = std::move(cause), .lame_duck = false});
  const time_point now = self.scheduler_->now();
  const time_point deadline = now + std::min(timeout, self.timeouts_.cleanup);
  if (!self.is_started_ || deadline >= self.plan_.deadline) return;
  if (get_phase() >= phase::close) self.scheduler_->post([&self] { self.work_->cancel_all(); });
  self.set_stop_plan({.cut_at = now, .deadline = deadline});
}

bool lifecycle::wait_until_ready() {
  std::unique_lock lock{machine_->mutex_};
  machine_->changed_.wait(lock, [this] { return get_phase() != phase::start; });
  return became_ready();
}

report lifecycle::wait() {
  machine& self = *machine_;
  std::unique_lock lock{self.mutex_};
  if (!self.is_started_) throw std::logic_error{"wait() was called before start()"};
  while (!self.report_) {
    if (self.plan_.deadline == never) {
      self.changed_.wait(lock);
    } else if (const duration remaining = self.plan_.deadline - self.scheduler_->now(); remaining > duration::zero()) {
      self.changed_.wait_for(lock, remaining);
    } else {
      if (self.failure_.empty())
        self.failure_ = "the stop missed its deadline: its scheduler was blocked, or the process was suspended";
      self.report_ = self.make_report();
    }
  }
  return *self.report_;
}

std::optional<report> lifecycle::report() const {
  const std::scoped_lock lock{machine_->mutex_};
  return machine_->report_;
}

health lifecycle::health() const {
  const lastcall::state current = state();
  const bool is_retiring = get_succession() == succession::successor && became_ready();
  lastcall::health snapshot = machine_->checks_.get_health(is_retiring ? state::running : current);
  snapshot.state = current;
  return snapshot;
}

stop_plan lifecycle::get_stop_plan() const {
  const std::scoped_lock lock{machine_->mutex_};
  return machine_->plan_;
}

time_point lifecycle::get_phase_start_time(lastcall::phase entered) const {
  const std::scoped_lock lock{machine_->mutex_};
  return machine_->phase_start_times_[std::to_underlying(entered)];
}

const std::shared_ptr<work_tracker>& lifecycle::get_work_tracker() const noexcept {
  return machine_->work_;
}

scheduler& lifecycle::get_scheduler() const noexcept {
  return *machine_->scheduler_;
}

void lifecycle::log(log_record record) const {
  machine_->log_(std::move(record));
}

}  // namespace lastcall
