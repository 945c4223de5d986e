#include "drill/trial.hpp"

#include <algorithm>
#include <cassert>
#include <format>
#include <ranges>
#include <stdexcept>
#include <system_error>

#include "drill/clients/http1_client.hpp"
#include "io/timer.hpp"
#include "os/net/listen_diagnosis.hpp"
#include "os/net/listener.hpp"

namespace lastcall::drill {
namespace {

os::address select_service_address(const drill_options& options, const os::port_reservation& free_port) {
  if (options.port == 0) return free_port.get_address();
  try {
    // Binding proves that the port is free. The drill must not send load to a process that it did not start.
    return os::listener{os::address::parse("127.0.0.1", options.port).value()}.get_address();
  } catch (const std::system_error& error) {
    throw std::runtime_error{std::format("cannot use port {}: {}. The drill starts the service itself", options.port,
                                         error.code().message())};
  }
}

std::string explain_refused_connections(const drill_options& options, const os::address& expected_address) {
  const std::string symptom =
      std::format("nothing listened on {} within {}", expected_address.to_text(), to_text(options.start_timeout));
  const auto mismatch =
      os::diagnose_listen_address(expected_address, os::list_listening_sockets(os::list_descendants()));
  if (!mismatch) {
    return symptom +
           ". The service must listen on the PORT of its environment, or on {port} in its arguments; "
           "if it starts slowly, raise --start-timeout";
  }
  const bool is_other_port = mismatch->kind == os::listen_mismatch_kind::other_port;
  return std::format("{}, but on {}. {}{}", symptom, mismatch->actual.to_text(), mismatch->remedy,
                     is_other_port ? std::format(", or pass --port {}", mismatch->actual.port()) : "");
}

std::string explain_early_exit(os::exit_status status) {
  return std::format("the command {} before its first response{}", status.to_text(),
                     status == os::exit_status{} ? ". It must stay in the foreground" : "");
}

std::string explain_bad_response(const drill_options& options, const request_message& request,
                                 const request_record& last_attempt) {
  return std::format("{} {} got no successful response within {}; last attempt: {}{}", request.method, request.target,
                     to_text(options.start_timeout), last_attempt.reason,
                     last_attempt.status == 0 ? ". The drill uses HTTP without TLS" : "");
}

/// Returns the service's address on ::1 with the port of `address`, or else `address`. A service that resolves
/// "localhost" might listen only on ::1.
os::address prefer_ipv6_listener(const os::address& address) {
  for (const os::listening_socket& entry : os::list_listening_sockets(os::list_descendants())) {
    if (entry.local_address.port() == address.port() && entry.local_address.host() == "::1") return entry.local_address;
  }
  return address;
}

/// Returns the number of clients that have completed two requests, or that were refused.
int count_warm_clients(const simulated_network& network) {
  constexpr int warm_request_count = 2;
  std::vector<int> request_totals(network.client_count);
  for (const request_record& request : network.requests) {
    if (!request.is_pending()) request_totals[request.client_index] += request.was_refused() ? warm_request_count : 1;
  }
  return static_cast<int>(std::ranges::count_if(request_totals, [](int total) { return total >= warm_request_count; }));
}

}  // namespace

trial::trial(const drill_options& options, const os::signal_queue& signals, drill_report& report)
    : options_{options},
      service_output_{report.last_output},
      network_{.io = io_,
               .service_address = select_service_address(options, free_port_),
               .round_trip_time = 2 * options.one_way_delay},
      service_{options, network_.service_address.port(), signals, io_, report.last_output} {
  const time_point start_time = clock::now();
  const time_point deadline = start_time + options.start_timeout;
  if (options.readiness_request) wait_for_response(*options.readiness_request, 300, deadline);
  if (const int status = wait_for_response(options.request, 500, deadline); status >= 300) {
    report.add_note(
        std::format("{} {} returns {}, which counts as answered. Use --path to select a request that does work.",
                    options.request.method, options.request.target, status));
  }
  startup_duration_ = clock::now() - start_time;
  record_.startup_response_count =
      std::ranges::count(network_.requests, request_outcome::answered, &request_record::outcome);
  network_.requests.clear();
  network_.client_count = 0;

  service_.scan_processes();
  record_.has_wrapper = service_.find_wrapped_process().has_value();
  if (const auto& note = service_.get_wrapper_note()) report.add_note(*note);
}

int trial::wait_for_response(const request_message& request, int status_limit, time_point deadline) {
  auto& client = add_client<http1_client>(request);
  const auto has_exited = [this] { return service_.has_exited(); };
  for (int attempt = 1;; ++attempt) {
    client.send_request();
    wait_until([&] { return !client.has_pending_request() || has_exited(); },
               std::max<duration>(deadline - clock::now(), 1s));
    client.abort();
    const request_record& record = client.get_request();
    // A 400 means that no handler ran, so every check would pass without testing anything.
    if (record.status == 400) {
      throw std::runtime_error{std::format("{} {} returns 400. Check --path, --header and --body, and turn TLS off",
                                           request.method, request.target)};
    }
    if (record.outcome == request_outcome::answered && record.status < status_limit) return record.status;

    const duration backoff = 5ms * std::min(attempt, 10);
    if (wait_until(has_exited, backoff)) throw std::runtime_error{explain_early_exit(*service_.get_exit_status())};
    if (clock::now() >= deadline) {
      throw std::runtime_error{record.was_refused() ? explain_refused_connections(options_, network_.service_address)
                                                    : explain_bad_response(options_, request, record)};
    }
    if (record.was_refused() && attempt % 4 == 0) {
      network_.service_address = prefer_ipv6_listener(network_.service_address);
    }
  }
}

bool trial::run_handlers_until(const predicate& is_done, time_point deadline) {
  // `io_context::run_one_until` would round the wait up to a millisecond.
  timer deadline_timer;
  deadline_timer.set(io_, deadline, [&deadline_timer] { deadline_timer.clear(); });
  while (!is_done()) {
    if (!deadline_timer.is_set()) return false;
    io_.run_one();
  }
  return true;
}

bool trial::wait_until(const predicate& is_done, duration timeout) {
  // The second call polls the descriptors once more, for input that arrived while the expired timer was queued.
  return run_handlers_until(is_done, clock::now() + timeout) || run_handlers_until(is_done, clock::now());
}

void trial::wait_for(duration wait_time) {
  wait_until([] { return false; }, wait_time);
}

bool trial::poll_until(const predicate& is_done, duration interval, duration timeout) {
  const time_point deadline = clock::now() + timeout;
  while (!is_done()) {
    if (clock::now() >= deadline) return false;
    wait_for(interval);
  }
  return true;
}

void trial::wait_until_idle(duration min_wait_time) {
  wait_for(min_wait_time);
  poll_until([this] { return !service_.has_any_thread_in_state(thread_states::busy); }, 5ms, 400ms);
}

bool trial::warm_up(duration max_think_time) {
  wait_for(150ms);
  // A service with few threads may never serve some of the clients, so the wait for all of them is short. A slow route
  // delays every client, so the wait for the first one is long.
  poll_until([this] { return count_warm_clients(network_) == network_.client_count; }, 10ms, 1s + 2 * max_think_time);
  poll_until([this] { return count_warm_clients(network_) > 0; }, 10ms, options_.deadline);
  wait_for(network_.draw_duration(busy_think_time));
  throw_if_exited_early();
  return std::ranges::contains(network_.requests, request_outcome::answered, &request_record::outcome);
}

void trial::throw_if_exited_early() const {
  if (state_ != trial_state::serving) return;
  if (const auto status = service_.get_exit_status()) {
    throw std::runtime_error{std::format("the service {} before any signal was sent", status->to_text())};
  }
}

void trial::send_signal(int signal_number, signal_target target) {
  assert(state_ == trial_state::serving || state_ == trial_state::signalled);
  throw_if_exited_early();
  state_ = trial_state::signalled;
  record_.signal_number = signal_number;
  record_.signal_times.push_back(clock::now());
  service_.send_signal(signal_number, target);
}

void trial::wait_for_exit(duration timeout) {
  assert(state_ == trial_state::signalled);
  wait_until([this] { return service_.has_exited(); }, record_.get_signal_time() + timeout - clock::now());
  state_ = trial_state::ended;
  record_.exit_status = service_.get_exit_status();
  record_.end_time = record_.exit_status ? service_.get_exit_time() : clock::now();
  // A container runtime kills the remaining processes when the command exits. They would otherwise keep serving.
  if (record_.exit_status && options_.signal_to == signal_target::command) os::kill_descendants();
  // A SYN that found the accept queue full would be refused at its retransmission, a second or more from now.
  for (const auto& client : clients_) {
    if (client->is_connecting()) client->abort();
  }
  stop_load(record_.exit_status ? 2s : 0s);
}

void trial::stop_load(duration timeout) {
  network_.load = load_state::stopping;
  // The predicate runs after every event, and the pending requests are near the end.
  const auto newest_first = network_.requests | std::views::reverse;
  wait_until([&] { return std::ranges::none_of(newest_first, &request_record::is_pending); }, timeout);
  for (const auto& client : clients_) client->abort();
}

run_record trial::finish_run() {
  assert(state_ != trial_state::finished);
  throw_if_exited_early();
  if (state_ != trial_state::ended) {
    stop_load(options_.deadline);
    service_.scan_processes();
    service_.send_signal(options_.stop_signal, options_.signal_to);
    wait_until([this] { return service_.has_exited(); }, options_.deadline);
  }
  state_ = trial_state::finished;
  record_.requests = std::move(network_.requests);
  record_.last_output = service_output_;
  return std::move(record_);
}

}  // namespace lastcall::drill
