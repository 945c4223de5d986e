#include "core/step_runner.hpp"

#include <cassert>
#include <optional>
#include <utility>

namespace lastcall {
namespace {

/// One run of a step. Its result is reported when it ends or is abandoned, whichever is first.
struct step_attempt {
  void report_result(step_result result, time_point now) {
    if (!on_result) return;
    result.name = name;
    result.elapsed = now - start_time;
    std::exchange(on_result, nullptr)(std::move(result));
  }

  void end(step_result result, time_point now) {
    if (!holder) return;
    holder.reset();
    report_result(std::move(result), now);
    if (on_end) on_end();
  }

  std::string name;
  time_point start_time;
  std::optional<work_tracker::holder> holder;
  std::function<void(step_result)> on_result;
  std::function<void()> on_end;
};

log_record describe_step_end(const std::string& activity, const step_result& result) {
  log_fields fields{{"name", result.name}, {"outcome", to_string(result.outcome)}, {"after", to_text(result.elapsed)}};
  fields.append_range(result.error_fields);
  const bool has_failed = result.outcome == outcome::failed;
  return {.level = has_failed ? log_level::error : log_level::debug,
          .message = activity + (has_failed ? " failed" : " ended"),
          .fields = std::move(fields)};
}

}  // namespace

std::stop_source step_runner::run(const named_step& definition, step_options options,
                                  std::function<void(step_result)> on_result) const {
  assert(scheduler_->owns_this_thread());
  if (options.is_logged) {
    log_({.level = log_level::debug, .message = options.activity + " began", .fields = {{"name", definition.name}}});
    on_result = [this, activity = options.activity, forward = std::move(on_result)](step_result result) {
      log_(describe_step_end(activity, result));
      forward(std::move(result));
    };
  }
  const auto attempt = std::make_shared<step_attempt>(
      definition.name, scheduler_->now(),
      work_->hold(options.activity + ' ' + definition.name, work_tracker::kind::supporting), std::move(on_result),
      std::move(options.on_end));
  std::stop_source cancel = attempt->holder->source();

  scheduler_->call_at(options.cancel_at, [attempt, cancel] mutable {
    if (attempt->holder) cancel.request_stop();
  });
  scheduler_->call_at(options.abandon_at,
                      [attempt, this] { attempt->report_result({.outcome = outcome::overran}, scheduler_->now()); });

  // The cut or a forced stop can cancel a step before its own timer does.
  const std::stop_token timeout_token = options.cancel_at == never ? std::stop_token{} : cancel.get_token();
  const auto done = [attempt, timeout_token, event_scheduler = scheduler_](const std::exception_ptr& error) {
    step_result result{.outcome = timeout_token.stop_requested() ? outcome::overran : outcome::done};
    if (error && result.outcome == outcome::done) {
      result = {
          .outcome = outcome::failed, .error = get_exception_message(error), .error_fields = describe_exception(error)};
    }
    event_scheduler->post([attempt, result, now = event_scheduler->now()] { attempt->end(result, now); });
  };
  try {
    definition.run({.stop = cancel.get_token(),
                    .cancel = cancel.get_token(),
                    .deadline = options.cancel_at,
                    .work_remains = options.work_remains},
                   done);
  } catch (...) {
    done(std::current_exception());
  }
  return cancel;
}

}  // namespace lastcall
