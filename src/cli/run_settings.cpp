#include "cli/run_settings.hpp"

#include <algorithm>
#include <array>
#include <format>
#include <ranges>
#include <utility>

#include "cli/deploy_settings.hpp"
#include "http/message/syntax.hpp"
#include "os/signals/signal_policy.hpp"
#include "os/systemd/supervisor_protocol.hpp"
#include "service/settings/resolve_settings.hpp"
#include "service/settings/setting_flags.hpp"
#include "supervisor/control.hpp"

namespace lastcall::cli {
namespace {

using detail::setting_source;

template <class T>
void read_field(setting_source& source, std::string_view name, T& field, std::string_view help,
                detail::setting_options options = {}) {
  field = source.read<T>(name, help, detail::format_default(field), options).value_or(field);
}

void read_positive_count(setting_source& source, std::string_view name, std::size_t& field, std::string_view help) {
  read_field(source, name, field, help);
  if (field == 0) source.add_error(std::format("{} must be at least 1, not 0", name));
}

std::optional<duration> read_auto_duration(setting_source& source, std::string_view name, duration min_value,
                                           std::string_view help) {
  constexpr duration max_value = std::chrono::days{30};
  const auto value = source.read<duration>(name, help, "auto", flag_or_prefixed);
  if (value && (*value < min_value || *value > max_value)) {
    source.add_error(std::format("{} must be from {} to 30 days, not {}",
                                 source.get_declarations().back().get_origin_name(), detail::format_default(min_value),
                                 detail::format_default(*value)));
  }
  return value;
}

program_settings read_program_settings(setting_source& source, argument_span arguments) {
  program_settings program{.arguments = {arguments.begin(), arguments.end()}};
  if (arguments.empty()) source.add_error("name the program after --, as in: lastcall run -- ./server");

  const std::filesystem::path base = get_logical_directory();
  const auto directory = source.read<std::string>(
      "CHDIR", "Working directory, resolved again at each start; auto is $PWD", "auto", flag_or_prefixed);
  program.working_directory = directory ? base / *directory : base;
  // A deploy may delete the release that the supervisor happened to start in. A dangling symlink is an error.
  std::error_code ignored;
  program.requires_directory = directory || base != std::filesystem::current_path(ignored);
  for (const std::string& path :
       source.read_list("ENV_FILE", "A .env file, read again at each start", flag_or_prefixed)) {
    program.env_files.push_back(base / path);
  }

  if (const auto name =
          source.read<std::string>("STOP_SIGNAL", "Signal that stops it gracefully", "TERM", flag_or_prefixed)) {
    program.stop_signal = os::parse_signal(*name).value_or(0);
    if (std::ranges::contains(std::array{0, SIGSTOP, SIGCONT, SIGCHLD}, program.stop_signal)) {
      source.add_error(std::format("--stop-signal must be a signal such as TERM, INT or QUIT, not {:?}", *name));
    }
  }
  return program;
}

lastcall::proxy::probe_settings read_probe_settings(setting_source& source) {
  lastcall::proxy::probe_settings probe;
  probe.path = source.read<std::string>(
      "READY_PATH", "The app is ready when this gives 2xx; auto is /readyz, and any status below 500", "auto");
  if (probe.path && !http::is_origin_form(*probe.path)) {
    source.add_error(std::format("READY_PATH must be a path such as /healthz, not {:?}", *probe.path));
  }
  probe.headers =
      source.read_list("READY_HEADER", "Header of the probe, such as 'Host: example.com'", flag_or_prefixed);
  for (const std::string_view line : probe.headers) {
    // The message leaves out the text, which may be a credential.
    if (!line.contains(':') || !http::is_token(line.substr(0, line.find(':'))) || !http::is_single_line(line)) {
      source.add_error("--ready-header must have the form 'Name: value', with no control character");
    }
  }
  probe.interval = read_auto_duration(source, "READY_INTERVAL", std::chrono::milliseconds{10},
                                      "Time between probes; auto is 1 s, or 1 min with no readiness route");
  return probe;
}

lastcall::proxy::proxy_settings read_proxy_settings(setting_source& source) {
  lastcall::proxy::proxy_settings proxy;
  read_field(source, "HOLD_MS", proxy.hold, "How long a request waits for an app; else 503");
  read_field(source, "STOP_DELAY", proxy.stop_delay, "Time from an app's last request to its stop signal");
  read_field(source, "TRUST_FORWARDED", proxy.trust_forwarded, "Keep the forwarding headers of a balancer in front");
  read_field(source, "BUFFER_REQUESTS", proxy.buffer_requests, "Read each request body completely before forwarding it",
             flag_or_prefixed);
  read_field(source, "COMPRESS", proxy.compress, "Compress responses with zstd, brotli or gzip", flag_or_prefixed);
  read_field(source, "STICKY", proxy.sticky, "Send each client's requests to one worker", flag_or_prefixed);
  proxy.subscription_paths = source.read_list(
      "SUBSCRIPTION_PATH", "Event streams here may be ended early; a final * matches any suffix", flag_or_prefixed);
  for (const std::string& path : proxy.subscription_paths) {
    if (!http::is_origin_form(path)) {
      source.add_error(std::format("--subscription-path must be a path such as /events, not {:?}", path));
    }
  }
  return proxy;
}

void read_proxy_group(setting_source& source, run_settings& result) {
  source.begin_group("With --proxy");
  read_worker_settings(source, result.policy);
  result.probe = read_probe_settings(source);
  result.proxy = read_proxy_settings(source);
}

/// Adds an error for each setting of the proxy that was given without `--proxy`. Unprefixed variables are ignored,
/// because they may be meant for the program.
void reject_proxy_settings(setting_source& source) {
  setting_source trial = source;
  run_settings ignored;
  read_proxy_group(trial, ignored);
  std::vector<std::string> names;
  for (const auto& setting : trial.get_declarations() | std::views::drop(source.get_declarations().size())) {
    const bool is_explicit = setting.origin == detail::setting_origin::flag || setting.options.prefixed_only;
    if (setting.value_text && is_explicit) names.push_back(setting.get_origin_name());
  }
  if (names.empty()) return;
  source = std::move(trial);  // The flags are then declared, so the parser does not also report them as unknown.
  for (const std::string& name : names) source.add_error(name + " needs --proxy");
}

/// Passes the supervisor's settings to a supervised service, under both the prefixed and the unprefixed name.
void pass_settings_to_service(const setting_source& source, program_settings& program) {
  for (const auto& setting : source.get_declarations()) {
    // The service inherits an unprefixed variable, and the variable that names a file.
    const bool is_inherited = setting.origin == detail::setting_origin::variable || setting.is_from_file;
    if (!setting.value_text || setting.options.prefixed_only || is_inherited) continue;
    const bool is_flag = setting.origin == detail::setting_origin::flag;
    (is_flag ? program.variables : program.default_variables)[setting.name] = *setting.value_text;
    if (is_flag) program.variables[detail::to_prefixed_name(setting.name)] = *setting.value_text;
  }
}

/// Passes the environment to a proxied app, except for the variables that configure the public port.
void pass_settings_to_app(const setting_source& source, program_settings& program) {
  constexpr std::array<std::string_view, 3> listener_names{"ADMIN_PORT", "EXTRA_LISTENERS", "LAME_DUCK_MS"};
  for (const auto& setting : source.get_declarations()) {
    program.removed_variables.push_back(detail::to_prefixed_name(setting.name));
    program.removed_variables.push_back(detail::to_prefixed_name(setting.name) + "_FILE");
    if (!setting.value_text || setting.options.prefixed_only) continue;
    if (setting.name.starts_with("TLS_") || std::ranges::contains(listener_names, setting.name)) {
      if (setting.origin == detail::setting_origin::variable || !source.get_variable(setting.name)) {
        program.default_variables[setting.name] = "";
      }
    } else if (setting.origin == detail::setting_origin::flag && !source.get_variable(setting.name)) {
      program.default_variables[setting.name] = *setting.value_text;
    }
  }
}

}  // namespace

run_settings resolve_run_settings(setting_source& source, argument_span arguments) {
  source.limit_short_help({"PROXY",
                           "CHDIR",
                           "ENV_FILE",
                           "STOP_SIGNAL",
                           "STOP_FIRST",
                           "RETIRE_TIMEOUT",
                           "READY_PATH",
                           "READY_HEADER",
                           "TRUST_FORWARDED",
                           "BUFFER_REQUESTS",
                           "HOST",
                           "PORT",
                           "ADMIN_PORT",
                           "TLS_CERT",
                           "TLS_KEY",
                           "GRACE_MS",
                           "LAME_DUCK_MS",
                           "START_TIMEOUT_MS",
                           "MAX_BODY_BYTES",
                           "ACCESS_LOG",
                           "WORKERS",
                           "MAX_SURGE",
                           "STICKY",
                           "CANARY",
                           "COMPRESS",
                           "ROLLBACK_WINDOW",
                           "STREAM_DRAIN_TIMEOUT",
                           "MAX_MEMORY",
                           "MAX_REQUESTS",
                           "MAX_AGE"});
  run_settings result;
  source.begin_group("Program");
  const bool uses_proxy = source.read<bool>("PROXY", "Serve the public port, and forward requests to any HTTP server",
                                            "false", flag_or_prefixed) == true;
  if (uses_proxy) {
    source.ignore_unprefixed_variables({"LOG_LEVEL", "LOG_FORMAT", "ACCESS_LOG", "THREADS", "MAX_CONNECTIONS"});
  }
  result.program = read_program_settings(source, arguments);

  source.begin_group("Restarts");
  restart_policy& policy = result.policy;
  const auto retire_timeout = read_auto_duration(source, "RETIRE_TIMEOUT", std::chrono::milliseconds{100},
                                                 "Time for a replaced process to finish; auto is 5 min");
  read_field(source, "STOP_FIRST", policy.stop_first, "End the old process before starting the new");
  read_positive_count(source, "MAX_RETIRING", policy.max_retiring,
                      "Old processes that may drain at once; a restart then waits");
  read_positive_count(source, "CRASH_LIMIT", policy.crash_limit,
                      "Consecutive failures after which the supervisor exits");
  read_deploy_settings(source, policy);
  result.control = read_control_setting(source);
  if (uses_proxy || source.is_help_requested()) {
    read_proxy_group(source, result);
  } else {
    reject_proxy_settings(source);
  }
  if (result.proxy) result.proxy->stream_drain_timeout = policy.stream_drain_timeout;
  check_deploy_conflicts(source, policy, result.proxy && result.proxy->sticky);

  result.service = resolve_settings({}, source);
  policy.grace = result.service.grace.value();
  policy.retire_timeout = retire_timeout.value_or(std::max(default_retire_timeout, policy.grace));
  policy.start_timeout = result.service.start_timeout;
  policy.hang_timeout = result.service.stuck_loop;
  if (result.proxy && result.proxy->stop_delay >= policy.grace) {
    source.add_error(std::format("STOP_DELAY must be less than GRACE_MS ({})", detail::format_default(policy.grace)));
  }

  if (uses_proxy) {
    pass_settings_to_app(source, result.program);
  } else {
    pass_settings_to_service(source, result.program);
    result.program.variables[std::string{os::supervisor_protocol::retire_timeout_variable}] =
        retire_timeout ? detail::format_default(*retire_timeout) : "auto";
  }
  return result;
}

}  // namespace lastcall::cli
