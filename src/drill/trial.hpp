#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include <boost/asio/io_context.hpp>

#include "drill/clients/client_connection.hpp"
#include "drill/service_under_test.hpp"
#include "os/net/port_reservation.hpp"

namespace lastcall::drill {

/// One run of the service, with the clients that a check adds to it.
///
/// I/O and timers advance only inside the functions that wait, on the calling thread, so a check is sequential code.
/// Those functions throw `std::runtime_error` if the drill cannot continue.
class trial {
 public:
  using predicate = std::function<bool()>;

  /// Starts the service, and waits for its first successful response. The service's output and any notes are written to
  /// `report`.
  trial(const drill_options& options, const os::signal_queue& signals, drill_report& report);

  /// Constructs a `Client` from the network and `arguments`. The trial owns it.
  template <class Client, class... Arguments>
  Client& add_client(const Arguments&... arguments) {
    auto owned_client = std::make_unique<Client>(network_, arguments...);
    Client& client = *owned_client;
    clients_.push_back(std::move(owned_client));
    return client;
  }

  /// Tests `is_done` after each event, and returns false if it is still false after `timeout`. Input that arrived
  /// before the timeout is always processed first, even if the drill was descheduled.
  bool wait_until(const predicate& is_done, duration timeout);
  /// Like `wait_until`, but tests `is_done` every `interval`. Use it for a condition that causes no event.
  bool poll_until(const predicate& is_done, duration interval, duration timeout);
  void wait_for(duration wait_time);
  /// Waits for `min_wait_time`, and then up to 400 ms until no thread of the service is runnable, so that the load on
  /// the machine does not change a result.
  void wait_until_idle(duration min_wait_time);
  /// Runs the load until each client has completed two requests, allowing `max_think_time` before each.
  /// Returns true if any request was answered.
  bool warm_up(duration max_think_time = {});

  /// Sends a signal, and records it for the timeline.
  void send_signal(int signal_number, signal_target target);
  void send_stop_signal() { send_signal(options_.stop_signal, options_.signal_to); }
  /// Waits for the exit until `timeout` after the first signal, which defaults to `--deadline`. Then stops the load.
  void wait_for_exit(duration timeout);
  void wait_for_exit() { wait_for_exit(options_.deadline); }
  /// Starts no more requests, waits up to `timeout` for the pending ones, and aborts all connections.
  void stop_load(duration timeout);

  /// Stops the service, unless the check has waited for its exit, and returns the measurements. Call it last.
  run_record finish_run();

  [[nodiscard]] const drill_options& get_options() const noexcept { return options_; }
  [[nodiscard]] const service_under_test& get_service() const noexcept { return service_; }
  [[nodiscard]] const simulated_network& get_network() const noexcept { return network_; }
  /// Returns the signals and the exit so far. The requests are in `get_network()` until `finish_run`.
  [[nodiscard]] const run_record& get_record() const noexcept { return record_; }
  /// Returns the time that the service took to send its first successful response.
  [[nodiscard]] duration get_startup_duration() const noexcept { return startup_duration_; }

 private:
  /// serving -> signalled (`send_signal`) -> ended (`wait_for_exit`) -> finished (`finish_run`).
  /// `finish_run` is also allowed in `serving`, for a check that is not exercised, and in `signalled`, for a restart.
  enum class trial_state : std::uint8_t { serving, signalled, ended, finished };

  bool run_handlers_until(const predicate& is_done, time_point deadline);
  /// Repeats `request` until a response has a status below `status_limit`, and returns that status.
  int wait_for_response(const request_message& request, int status_limit, time_point deadline);
  void throw_if_exited_early() const;

  const drill_options& options_;
  const std::deque<output_line>& service_output_;
  const os::port_reservation free_port_;
  boost::asio::io_context io_{1};
  simulated_network network_;
  service_under_test service_;
  std::vector<std::unique_ptr<client_connection>> clients_;
  trial_state state_ = trial_state::serving;
  run_record record_;
  duration startup_duration_{};
};

}  // namespace lastcall::drill
