#pragma once

#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <lastcall/core/health.hpp>
#include <lastcall/core/report.hpp>
#include <lastcall/server/routes.hpp>
#include <lastcall/service/job.hpp>
#include <lastcall/service/metrics.hpp>
#include <lastcall/service/resource.hpp>
#include <lastcall/service/setting_source.hpp>
#include <lastcall/service/settings.hpp>

namespace lastcall {

namespace detail {
class client_state;
class service_runtime;
}  // namespace detail

/// An HTTP service that stops without losing work. Add routes, resources, checks, hooks and long-lived tasks, and then
/// call `run`, or call `start` in a program that has its own main loop. Adding one after the start throws
/// `std::logic_error`. An invalid one, such as a malformed route pattern, is reported like an invalid setting: `run`
/// returns 2, and `start` throws.
///
/// The function of a resource, check, hook or task is either a coroutine, which runs on an event loop, or a plain
/// function, which runs on a pool thread and may block. It takes no parameter, a `std::stop_token`, a `context` or an
/// executor.
class service : public routes {
 public:
  /// Takes its settings from `fields` only, and reads no flags and no environment variables.
  explicit service(std::string name, lastcall::settings fields = {});
  /// Overrides `fields` with the flags in `argv` and with the environment. `run` and `start` report invalid values.
  service(std::string name, int argc, const char* const* argv, lastcall::settings fields = {});
  service(const service&) = delete;
  service& operator=(const service&) = delete;
  /// Requests a stop and waits for it to end. If work is stuck, everything that the work could use is leaked.
  ~service();

  /// Returns the resolved settings, with every default filled in.
  [[nodiscard]] const lastcall::settings& settings() const noexcept;

  /// Declares a user-defined setting and returns its value, or `fallback` if it is unset. The `name` `DELAY_MS` is read
  /// from `--delay-ms`, then `LASTCALL_DELAY_MS`, then `DELAY_MS`. A `std::string` is not trimmed. If the value is
  /// invalid, returns `fallback` and the service fails to start, as it does if `name` is malformed or already declared.
  /// `DELAY_MS_FILE` can name a file that holds the value instead.
  template <text_readable T>
  T setting(std::string_view name, T fallback, std::string_view help) {
    auto value = get_setting_source().read<T>(name, help, detail::format_default(fallback),
                                              {.verbatim = std::same_as<T, std::string>});
    return std::move(value).value_or(std::move(fallback));
  }

  /// Declares a string setting whose `fallback` is a literal.
  std::string setting(std::string_view name, const char* fallback, std::string_view help);

  /// Declares a setting with no default. If it is unset or invalid, returns `T{}` and the service fails to start.
  template <text_readable T = std::string>
  T required_setting(std::string_view name, std::string_view help) {
    auto value = get_setting_source().read<T>(name, help, "", {.verbatim = std::same_as<T, std::string>});
    if (!value) get_setting_source().add_missing_error(name);
    return std::move(value).value_or(T{});
  }

  /// Reports `reason` as a settings error, for a value that parsed but is not acceptable. The service fails to start.
  void reject_setting(std::string reason) { get_setting_source().add_error(std::move(reason)); }

  /// Adds a resource and returns its handle. All threads share the value that `open` returns, so it must be
  /// thread-safe. Resources open in the order of addition, and close in reverse order after all work has ended:
  /// `close`, unless it is null, is called with the value, and then the value is destroyed.
  template <class Open, class Close = std::nullptr_t>
  auto resource(std::string name, Open open, Close close = nullptr) {
    return add_resource(make_slots(std::move(name), false), std::move(open), std::move(close));
  }

  /// Like `resource`, but calls `open` once for each event loop, as Asio objects require. The handle refers to the
  /// instance of the calling loop.
  template <class Open, class Close = std::nullptr_t>
  auto per_loop(std::string name, Open open, Close close = nullptr) {
    return add_resource(make_slots(std::move(name), true), std::move(open), std::move(close));
  }

  /// Adds a health check for `/readyz`. `check` fails if it returns false, throws, or exceeds `options.timeout`.
  void ready_when(std::string name, auto check, check_options options = {}) {
    add_check(std::move(name), detail::make_check(std::move(check)), options);
  }

  /// Adds a hook that runs when the service has become ready. If `hook` throws, the service stops.
  void on_ready(std::string name, auto hook) {
    add_hook(phase::run, std::move(name), detail::make_job(std::move(hook)));
  }
  /// Adds a hook that runs when a stop begins, while requests are still served.
  void on_drain(std::string name, auto hook) {
    add_hook(phase::lame_duck, std::move(name), detail::make_job(std::move(hook)));
  }
  /// Adds a hook that runs after all work has ended and before the resources close.
  void on_shutdown(std::string name, auto hook) {
    add_hook(phase::close, std::move(name), detail::make_job(std::move(hook)));
  }

  /// Runs `work` once as a background task that a stop waits for. Thread-safe. A task that is spawned during start-up
  /// is deferred until the service is ready. Throws `std::runtime_error` after last call has ended, and `overloaded` if
  /// the task queue is full; `work` then never runs.
  void spawn(std::string name, auto work) { spawn_job(std::move(name), detail::make_job(std::move(work))); }

  /// Runs `work` every `period` until a stop begins. Runs never overlap. An exception is logged, and the next run still
  /// happens. The service fails to start unless `period` is positive.
  void every(duration period, std::string name, auto work) {
    add_periodic(period, std::move(name), detail::make_job(std::move(work)));
  }

  /// Runs `work` for the lifetime of the service. Its stop token is triggered when a stop begins: `work` should then
  /// accept no new job, finish its current jobs and return. If it throws, or returns before the stop, the service stops
  /// with exit code 1.
  void worker(std::string name, auto work) { add_worker(std::move(name), detail::make_job(std::move(work))); }

  /// Returns a logger that writes to the service's log, filtered by `settings::log_level`.
  [[nodiscard]] logger log() const;

  /// Returns the counter with `name` and `labels`, and adds it to `/metrics` on the first call. Thread-safe, and
  /// allowed after the start. Throws `std::invalid_argument` if Prometheus would reject `name`, `help` or `labels`, or
  /// if a metric of another type has `name`.
  lastcall::counter counter(const std::string& name, const std::string& help, const metric_labels& labels = {});
  /// Returns the gauge with `name` and `labels`, under the same contract as `counter`.
  lastcall::gauge gauge(const std::string& name, const std::string& help, const metric_labels& labels = {});
  /// Returns the histogram with `name` and `labels`, under the same contract as `counter`. `bounds` are the upper
  /// bounds of its buckets, and must be finite and strictly increasing.
  lastcall::histogram histogram(const std::string& name, const std::string& help, const std::vector<double>& bounds,
                                const metric_labels& labels = {});

  /// Serves until SIGTERM or SIGINT, drains, and returns the exit code: 0 if nothing was cut and nothing failed, 2 for
  /// invalid settings, and otherwise 1. Return the code from `main`, because the process is terminated at the stop's
  /// deadline, or immediately if work is stuck. Only this function installs signal handlers, raises the descriptor
  /// limit, tunes the allocator or terminates the process.
  [[nodiscard]] int run();

  /// Starts the service, and returns when it is ready or when a stop has interrupted start-up. Throws
  /// `std::invalid_argument` for invalid settings, and `std::logic_error` on a second call. If start-up fails, closes
  /// the resources that had opened and throws `std::runtime_error`.
  void start();
  /// Begins a stop whose report has `cause`. Never blocks, and may be called on any thread, including in a handler. A
  /// second request joins the first stop.
  void request_stop(std::string cause = "requested");
  /// Like `request_stop`, but the report has `reason` as its failure, and the exit code is 1.
  void fail(std::string reason);
  /// Blocks until a stop has been requested and has ended, which is never after its deadline. Every caller gets the
  /// same report. Throws `std::logic_error` on one of the service's own threads, where it would deadlock.
  report wait();

  /// Returns the lifecycle state. Thread-safe.
  [[nodiscard]] lastcall::state state() const noexcept;
  /// Returns the latest result of each health check, as `/readyz` reports it. Thread-safe.
  [[nodiscard]] lastcall::health health() const;
  /// Returns the bound TCP port, or 0 before the start and for a Unix socket.
  [[nodiscard]] std::uint16_t port() const noexcept;
  /// Returns the bound admin port, or 0 before the start and if there is no admin port.
  [[nodiscard]] std::uint16_t admin_port() const noexcept;

 protected:
  /// Returns the implementation. Its type is complete only inside the library, for the subclasses defined there.
  [[nodiscard]] detail::service_runtime& get_runtime() const noexcept { return *runtime_; }

 private:
  friend class detail::client_state;

  explicit service(std::unique_ptr<detail::service_runtime> runtime);

  template <class Open, class Close>
  auto add_resource(const std::shared_ptr<detail::resource_slots>& slots, Open open, Close close) {
    using value = detail::job_result<Open>::type;
    static_assert(!std::is_void_v<value>, "a resource's open function must return the resource");
    const auto shared_open = std::make_shared<Open>(std::move(open));
    const auto shared_close = std::make_shared<Close>(std::move(close));
    for (std::size_t index = 0; index < slots->size(); ++index) {
      std::atomic<void*>& slot = (*slots)[index];
      detail::job close_job;
      if constexpr (!std::is_null_pointer_v<Close>) {
        close_job = detail::make_job([shared_close, &slot](const context& step_context) {
          if constexpr (std::invocable<Close&, value&, const std::stop_token&>) {
            return std::invoke(*shared_close, *static_cast<value*>(slot.load()), step_context.stop);
          } else {
            return std::invoke(*shared_close, *static_cast<value*>(slot.load()));
          }
        });
      }
      detail::job open_job = detail::make_job(
          [shared_open](const context& step_context, const asio::any_io_executor& executor) {
            return detail::call_job(*shared_open, step_context, executor);
          },
          [&slot](auto open_instance) { slot = static_cast<void*>(new value(open_instance())); });
      add_instance(slots, index, std::move(open_job), std::move(close_job),
                   [](void* instance) { delete static_cast<value*>(instance); });
    }
    return lastcall::resource<value>{slots};
  }

  [[nodiscard]] detail::setting_source& get_setting_source();
  [[nodiscard]] std::shared_ptr<detail::resource_slots> make_slots(std::string name, bool is_per_loop) const;
  void add_instance(const std::shared_ptr<detail::resource_slots>& slots, std::size_t index, detail::job open,
                    detail::job close, void (*destroy)(void*));
  void add_check(std::string name, detail::job check, check_options options);
  void add_hook(phase hook_phase, std::string name, detail::job hook);
  void spawn_job(std::string name, detail::job work);
  void add_periodic(duration period, std::string name, detail::job work);
  void add_worker(std::string name, detail::job work);

  std::unique_ptr<detail::service_runtime> runtime_;
};

}  // namespace lastcall
