#include "core/checks.hpp"

#include <algorithm>
#include <cassert>
#include <format>
#include <stdexcept>
#include <utility>

namespace lastcall {

void check_set::add(named_step new_step, check_options options) {
  if (options.interval <= duration::zero() || options.timeout <= duration::zero()) {
    throw std::invalid_argument{
        std::format("check \"{}\" needs a positive interval and a positive timeout", new_step.name)};
  }
  insert({.definition = std::move(new_step), .options = options});
}

void check_set::add_manual(std::string name) {
  insert({.definition = {.name = std::move(name)}, .status = check_status::failing, .is_manual = true});
}

void check_set::insert(check new_check) {
  const std::string& name = new_check.definition.name;
  const std::scoped_lock lock{mutex_};
  if (std::ranges::any_of(checks_, [&](const check& item) { return item.definition.name == name; })) {
    throw std::invalid_argument{std::format("a check named \"{}\" has already been added", name)};
  }
  checks_.push_back(std::move(new_check));
}

void check_set::set_manual_result(std::string_view name, const std::string& error) {
  const auto status = error.empty() ? check_status::passing : check_status::failing;
  std::unique_lock lock{mutex_};
  const auto match =
      std::ranges::find_if(checks_, [&](const check& item) { return item.is_manual && item.definition.name == name; });
  if (match == checks_.end()) throw std::invalid_argument{std::format("there is no manual check named \"{}\"", name)};
  const check_status previous_status = std::exchange(match->status, status);
  const bool had_passed = match->has_passed;
  if (status == check_status::passing) match->has_passed = true;
  lock.unlock();
  if (had_passed) log_status_change(std::string{name}, previous_status, status, error);
}

void check_set::start(std::function<void()> on_first_results) {
  assert(runner_.get_scheduler().owns_this_thread());
  on_first_results_ = std::move(on_first_results);
  for (check& item : checks_) {
    if (!item.is_manual) run(item);
  }
  notify_if_first_results_complete();
}

void check_set::stop() {
  assert(runner_.get_scheduler().owns_this_thread());
  is_stopped_ = true;
  for (check& item : checks_) item.cancel_source.request_stop();
}

void check_set::run(check& item) {
  if (is_stopped_) return;
  scheduler& event_scheduler = runner_.get_scheduler();
  const time_point timeout = add_saturating(event_scheduler.now(), item.options.timeout);
  const auto schedule_next_run = [this, &item, &event_scheduler] {
    event_scheduler.call_at(add_saturating(event_scheduler.now(), item.options.interval), [this, &item] { run(item); });
  };
  item.cancel_source = runner_.run(item.definition,
                                   {.activity = "check",
                                    .cancel_at = timeout,
                                    .abandon_at = timeout,
                                    .is_logged = false,
                                    .on_end = schedule_next_run},
                                   [this, &item](const step_result& result) { record_result(item, result); });
}

void check_set::record_result(check& item, const step_result& result) {
  if (is_stopped_) return;
  const auto status = result.outcome == outcome::done ? check_status::passing : check_status::failing;
  const std::string error =
      result.outcome == outcome::overran ? "no result within " + to_text(item.options.timeout) : result.error;
  log_status_change(result.name, item.status, status, error);
  {
    const std::scoped_lock lock{mutex_};
    item.status = status;
  }
  notify_if_first_results_complete();
}

void check_set::log_status_change(const std::string& name, check_status from, check_status to,
                                  const std::string& error) const {
  if (to == check_status::failing && from != check_status::failing) {
    log_({.level = log_level::warning, .message = "check failing", .fields = {{"name", name}, {"error", error}}});
  } else if (to == check_status::passing && from == check_status::failing) {
    log_({.message = "check passing again", .fields = {{"name", name}}});
  }
}

void check_set::notify_if_first_results_complete() {
  const auto is_awaited = [](const check& item) {
    return !item.is_manual && item.options.critical && item.status == check_status::pending;
  };
  if (on_first_results_ && std::ranges::none_of(checks_, is_awaited)) std::exchange(on_first_results_, nullptr)();
}

health check_set::get_health(state current) const {
  health result{.state = current, .ready = current == state::running};
  const std::scoped_lock lock{mutex_};
  for (const check& item : checks_) {
    result.checks.push_back({.name = item.definition.name, .critical = item.options.critical, .status = item.status});
    if (item.options.critical && item.status != check_status::passing) result.ready = false;
    if (!item.options.critical && item.status == check_status::failing) result.degraded = true;
  }
  return result;
}

}  // namespace lastcall
