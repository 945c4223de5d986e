#include <format>
#include <ranges>

#include <lastcall/service/service.hpp>

#include "os/log/log_line.hpp"
#include "service/runtime.hpp"

namespace lastcall {
namespace {

/// Returns a step that runs `close_step`, unless it is empty, and then `destroy_step`, and reports the first error.
/// `destroy_step` gets an empty context, because the destructor must run even if `close_step` was cancelled.
step chain_close_steps(step close_step, step destroy_step) {
  return
      [close = std::move(close_step), destroy = std::move(destroy_step)](const context& step_context, completion done) {
        if (!close) return destroy({}, std::move(done));
        close(step_context, [destroy, on_closed = std::move(done)](std::exception_ptr error) mutable {
          destroy({}, [on_destroyed = std::move(on_closed),
                       close_error = std::move(error)](const std::exception_ptr& destroy_error) mutable {
            on_destroyed(close_error ? close_error : destroy_error);
          });
        });
      };
}

}  // namespace

service::service(std::unique_ptr<detail::service_runtime> runtime)
    : routes{runtime->get_route_table().get_root_group()}, runtime_{std::move(runtime)} {}

service::service(std::string name, lastcall::settings fields)
    : service{std::make_unique<detail::service_runtime>(std::move(name), detail::setting_source{}, std::move(fields))} {
}

service::service(std::string name, int argc, const char* const* argv, lastcall::settings fields)
    : service{std::make_unique<detail::service_runtime>(std::move(name), detail::setting_source{argc, argv},
                                                        std::move(fields))} {}

service::~service() {
  const bool can_destroy = runtime_->shut_down();
  if (!can_destroy) std::ignore = runtime_.release();
}

const settings& service::settings() const noexcept {
  return runtime_->get_settings();
}

detail::setting_source& service::get_setting_source() {
  runtime_->get_lifecycle().throw_if_started("a setting");
  return runtime_->get_setting_source();
}

std::shared_ptr<detail::resource_slots> service::make_slots(std::string name, bool is_per_loop) const {
  return std::make_shared<detail::resource_slots>(std::move(name), is_per_loop ? settings().threads.value() : 1,
                                                  is_per_loop ? &runtime_->get_executors() : nullptr);
}

void service::add_instance(const std::shared_ptr<detail::resource_slots>& slots, std::size_t index, detail::job open,
                           detail::job close, void (*destroy)(void*)) {
  executors& threads = runtime_->get_executors();
  const auto destroy_instance = [slots, index, destroy] { destroy((*slots)[index].exchange(nullptr)); };
  // An instance that belongs to a loop is destroyed on that loop. Any other destructor may block, and runs in a pool.
  const bool belongs_to_loop = slots->is_per_loop() || open.coroutine;
  step destroy_step = threads.make_step(
      belongs_to_loop ? detail::make_job([destroy_instance] -> task<> { co_return destroy_instance(); })
                      : detail::make_job(destroy_instance),
      index);
  step close_step = close.plain || close.coroutine ? threads.make_step(std::move(close), index) : step{};
  std::string name = slots->size() > 1 ? std::format("{} (loop {})", slots->get_name(), index) : slots->get_name();
  runtime_->get_lifecycle().add_resource(std::move(name), threads.make_step(std::move(open), index),
                                         chain_close_steps(std::move(close_step), std::move(destroy_step)));
}

void service::add_check(std::string name, detail::job check, check_options options) try {
  runtime_->get_lifecycle().add_check(std::move(name), runtime_->get_executors().make_step(std::move(check)), options);
} catch (const std::invalid_argument& error) {
  reject_setting(error.what());
}

void service::add_hook(phase hook_phase, std::string name, detail::job hook) {
  lifecycle& target = runtime_->get_lifecycle();
  step hook_step = runtime_->get_executors().make_step(std::move(hook));
  if (hook_phase == phase::run) {
    target.on_ready(std::move(name), std::move(hook_step));
  } else if (hook_phase == phase::lame_duck) {
    target.on_drain(std::move(name), std::move(hook_step));
  } else {
    target.on_shutdown(std::move(name), std::move(hook_step));
  }
}

void service::spawn_job(std::string name, detail::job work) {
  runtime_->get_tasks().spawn(std::move(name), std::move(work));
}

void service::add_periodic(duration period, std::string name, detail::job work) try {
  runtime_->get_tasks().add_periodic(period, std::move(name), std::move(work));
} catch (const std::invalid_argument& error) {
  reject_setting(error.what());
}

void service::add_worker(std::string name, detail::job work) {
  runtime_->get_tasks().add_worker(std::move(name), std::move(work));
}

logger service::log() const {
  return logger{os::filter_by_level(settings().log_level, runtime_->get_log_writer().sink())};
}

counter service::counter(const std::string& name, const std::string& help, const metric_labels& labels) {
  return runtime_->get_metrics().get_counter(name, help, labels);
}

gauge service::gauge(const std::string& name, const std::string& help, const metric_labels& labels) {
  return runtime_->get_metrics().get_gauge(name, help, labels);
}

histogram service::histogram(const std::string& name, const std::string& help, const std::vector<double>& bounds,
                             const metric_labels& labels) {
  return runtime_->get_metrics().get_histogram(name, help, bounds, labels);
}

void service::start() {
  if (const auto errors = runtime_->get_startup_errors(); !errors.empty()) {
    throw std::invalid_argument{errors | std::views::join_with('\n') | std::ranges::to<std::string>()};
  }
  runtime_->launch();
  const bool is_ready = runtime_->get_lifecycle().wait_until_ready();
  if (is_ready) return;
  if (const report stop_report = wait(); !stop_report.failure.empty()) throw std::runtime_error{stop_report.failure};
}

void service::request_stop(std::string cause) {
  runtime_->get_lifecycle().request_stop({.cause = std::move(cause)});
}

void service::fail(std::string reason) {
  runtime_->get_lifecycle().request_stop(
      {.cause = "failure", .failure = reason.empty() ? "unspecified failure" : std::move(reason)});
}

report service::wait() {
  return runtime_->wait_for_stop();
}

state service::state() const noexcept {
  return runtime_->get_lifecycle().state();
}

health service::health() const {
  return runtime_->get_lifecycle().health();
}

std::uint16_t service::port() const noexcept {
  return runtime_->get_port();
}

std::uint16_t service::admin_port() const noexcept {
  return runtime_->get_admin_port();
}

std::string service::setting(std::string_view name, const char* fallback, std::string_view help) {
  return setting(name, std::string{fallback}, help);
}

}  // namespace lastcall
