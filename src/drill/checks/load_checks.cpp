// The checks that signal the service under continuous HTTP/1.1 load.

#include <algorithm>
#include <format>
#include <vector>

#include "drill/checks/checks.hpp"
#include "drill/clients/load_client.hpp"
#include "drill/trial.hpp"

namespace lastcall::drill {
namespace {

using process_list = std::vector<os::process_entry>;

/// Adds a client that repeats `--path` on one connection, and pauses for `--think-time`.
const load_client& add_keep_alive_client(trial& current_trial, refused_policy policy = refused_policy::stop_sending) {
  const drill_options& options = current_trial.get_options();
  return current_trial.add_client<load_client>(options.request, options.think_time, policy);
}

/// Adds a client that repeats `request`, on a new connection each time.
void add_reconnecting_client(trial& current_trial, request_message request,
                             refused_policy policy = refused_policy::stop_sending) {
  request.keep_alive = false;
  current_trial.add_client<load_client>(request, busy_think_time, policy);
}

run_result run_keep_alive_check(trial& current_trial, const run_record& /*baseline*/) {
  const drill_options& options = current_trial.get_options();
  std::vector<const load_client*> clients(options.connection_count);
  for (auto& client : clients) client = &add_keep_alive_client(current_trial);
  if (!current_trial.warm_up(options.think_time.max)) return make_warm_up_failure();
  const auto reusing_count = std::ranges::count_if(clients, &load_client::has_reused_connection);
  if (reusing_count == 0) return make_not_exercised("The service kept no connection open for a second request.");
  current_trial.send_stop_signal();
  current_trial.wait_for_exit();
  return make_passed(std::format("{} clients were reusing their connections.", reusing_count));
}

run_result run_new_connections_check(trial& current_trial, const run_record& /*baseline*/) {
  const drill_options& options = current_trial.get_options();
  for (int index = 0; index < options.connection_count; ++index) {
    add_reconnecting_client(current_trial, options.request);
  }
  if (!current_trial.warm_up()) return make_warm_up_failure();
  current_trial.send_stop_signal();
  current_trial.wait_for_exit();
  return make_passed(std::format("{} clients were connecting for each request.", options.connection_count));
}

run_result run_readiness_check(trial& current_trial, const run_record& /*baseline*/) {
  const drill_options& options = current_trial.get_options();
  const int probe_client_index = current_trial.get_network().client_count;
  add_reconnecting_client(current_trial, *options.readiness_request);
  add_reconnecting_client(current_trial, options.request);
  if (!current_trial.warm_up()) return make_warm_up_failure();
  current_trial.send_stop_signal();
  current_trial.wait_for_exit();

  time_point unready_time = never;
  time_point last_served_time;
  for (const request_record& request : current_trial.get_network().requests) {
    const bool is_probe = request.client_index == probe_client_index;
    if (is_probe && request.status >= 300) unready_time = std::min(unready_time, request.end_time);
    if (!is_probe && request.outcome == request_outcome::answered) last_served_time = request.start_time;
  }
  constexpr std::string_view remedy =
      "On the signal, fail readiness and keep serving until your load balancer has detected that (in Lastcall, "
      "LAME_DUCK_MS).";
  if (unready_time < current_trial.get_record().get_signal_time()) {
    return make_not_exercised("--ready-path failed before the signal.");
  }
  if (unready_time == never)
    return make_failed("The service stopped listening before any readiness probe failed.", remedy);
  if (last_served_time <= unready_time) {
    return make_failed("The service stopped serving as soon as readiness failed.", remedy);
  }
  return make_passed(
      std::format("The service kept serving for {} after readiness failed.", to_text(last_served_time - unready_time)));
}

/// Returns the entries of `left` that are not in `right`.
process_list subtract_processes(process_list left, const process_list& right) {
  std::erase_if(left, [&](const os::process_entry& process) {
    return std::ranges::contains(right, process.id, &os::process_entry::id);
  });
  return left;
}

bool has_turned_away_after_signal(const trial& current_trial) {
  const time_point signal_time = current_trial.get_record().get_signal_time();
  return std::ranges::any_of(current_trial.get_network().requests, [signal_time](const request_record& request) {
    return request.outcome == request_outcome::turned_away && request.end_time > signal_time;
  });
}

run_result run_restart_check(trial& current_trial, const run_record& /*baseline*/) {
  const drill_options& options = current_trial.get_options();
  const process_list initial_processes = os::list_descendants();
  for (int index = 0; index < options.connection_count; ++index) {
    if (index % 2 == 0) {
      add_keep_alive_client(current_trial, refused_policy::keep_sending);
    } else {
      add_reconnecting_client(current_trial, options.request, refused_policy::keep_sending);
    }
  }
  if (!current_trial.warm_up(options.think_time.max)) return make_warm_up_failure();
  // Short-lived helper processes are no evidence of a restart, so an old process must have outlived the warm-up.
  const process_list processes_at_signal = os::list_descendants();
  const process_list old_processes =
      subtract_processes(processes_at_signal, subtract_processes(processes_at_signal, initial_processes));
  current_trial.send_signal(*options.restart_signal, options.signal_to);

  const auto is_restart_complete = [&] {
    const process_list processes = os::list_descendants();
    const bool has_new_process = !subtract_processes(processes, processes_at_signal).empty();
    const bool has_old_process_exited = !subtract_processes(old_processes, processes).empty();
    return processes.empty() || (has_new_process && has_old_process_exited);
  };
  const duration timeout = current_trial.get_startup_duration() + options.think_time.max + options.deadline;
  const bool has_restarted = current_trial.poll_until(is_restart_complete, 50ms, timeout);
  const std::string elapsed_time = to_text(clock::now() - current_trial.get_record().get_signal_time());
  const process_list new_processes = subtract_processes(os::list_descendants(), processes_at_signal);
  current_trial.wait_for(200ms);
  current_trial.stop_load(options.deadline);

  const std::string signal_name = os::get_signal_name(*options.restart_signal);
  if (os::list_descendants().empty()) {
    return make_failed(std::format("{} terminated the service, and no process replaced it.", signal_name),
                       "Pass the --restart-signal that the service documents, or run it under lastcall run.");
  }
  if (has_turned_away_after_signal(current_trial)) {
    return make_failed("The service turned requests away between the old process and the new one.",
                       "Keep the listening socket open across the restart, as lastcall run and systemd's sockets do.");
  }
  if (has_restarted) return make_passed(std::format("A process was replaced within {}.", elapsed_time));
  if (!os::list_listening_sockets(new_processes).empty()) {
    return make_failed(
        std::format("A new process listens, but no old process had exited {} after {}.", elapsed_time, signal_name),
        "Stop the old process once the new one serves, and limit its drain with a timeout.");
  }
  return make_not_exercised(std::format("No process was replaced within {} of {}.", elapsed_time, signal_name));
}

}  // namespace

const check_definition keep_alive_check{
    .name = "keep-alive",
    .description = "Keep-alive clients lose no request",
    .run = run_keep_alive_check,
    .loss_cause = "It closed connections that looked idle while their next request was on its way or unread.",
    .loss_remedy =
        "Answer with Connection: close once the stop has begun, and close an idle connection only after "
        "its client's usual pause between requests, and at least half a second.",
    .depends_on_race = true,
};

const check_definition new_connections_check{
    .name = "new-connections",
    .description = "A new connection is served or refused, never dropped",
    .run = run_new_connections_check,
    .loss_cause = "The service let clients connect and send their requests, and then dropped the connections.",
    .loss_remedy =
        "Serve every accepted connection, or respond with 503, and empty the accept queue before closing the listener.",
    .depends_on_race = true,
};

const check_definition readiness_check{
    .name = "readiness",
    .description = "Readiness fails while requests are still served",
    .run = run_readiness_check,
    .loss_cause = new_connections_check.loss_cause,
    .loss_remedy = new_connections_check.loss_remedy,
    .required_option = "--ready-path",
    .has_required_option = [](const drill_options& options) { return options.readiness_request.has_value(); },
};

const check_definition restart_check{
    .name = "restart",
    .description = "A restart under load loses and rejects no request",
    .run = run_restart_check,
    .loss_cause = "The old process dropped requests while the new one replaced it.",
    .loss_remedy =
        "Pass the listening socket to the new process, and drain the old one as in a stop, with Connection: close "
        "on its last responses.",
    .required_option = "--restart-signal",
    .has_required_option = [](const drill_options& options) { return options.restart_signal.has_value(); },
    .depends_on_race = true,
};

}  // namespace lastcall::drill
