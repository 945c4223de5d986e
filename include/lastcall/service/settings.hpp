#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <lastcall/core/log.hpp>
#include <lastcall/core/thread_pool.hpp>
#include <lastcall/core/time.hpp>
#include <lastcall/os/log_writer.hpp>
#include <lastcall/server/options.hpp>

namespace lastcall {

/// The configuration of a service. A flag overrides an environment variable, which overrides the field. An empty
/// optional gets a default that depends on the platform or on other fields. `--help` and docs/settings.md list every
/// setting.
struct settings {
  std::optional<std::string> host{};          ///< An IP address, `localhost`, `*`, or the path of a Unix socket.
  std::uint16_t port = 3000;                  ///< 0 selects a free port.
  std::optional<std::uint16_t> admin_port{};  ///< Serves the probes, `/metrics` and `/status`.
  std::optional<std::size_t> threads{};       ///< The number of event loops that run handlers.
  tls_settings tls{};
  /// The peers whose forwarding headers are believed: addresses, ranges such as "10.0.0.0/8", and the keywords
  /// `loopback`, `private` and `unix`.
  std::vector<std::string> trusted_proxies{};
  /// More URLs to serve, such as "http://:8080" beside an HTTPS port.
  std::vector<std::string> extra_listeners{};

  std::optional<duration> grace{};      ///< The total time from a stop request to the exit.
  std::optional<duration> lame_duck{};  ///< The first part of `grace`: unready, but still serving.
  /// If true, `lame_duck` is a minimum, and the lame duck goes on while requests arrive. It is `LAME_DUCK_MS=auto`,
  /// which is the default under Kubernetes unless `lame_duck` is set.
  bool adaptive_lame_duck = false;
  std::optional<duration> cleanup{};                 ///< The last part of `grace`: the cut, hooks and resources.
  duration start_timeout = std::chrono::minutes{5};  ///< The time limit for opening all resources.
  duration stuck_loop = std::chrono::seconds{30};    ///< `/livez` fails if a loop stalls this long.
  lastcall::drain drain = drain::finish;             ///< The default drain policy of a route.

  pool_size blocking{.threads = 32, .queue = automatic_queue};
  lastcall::limits limits{};

  lastcall::log_level log_level = log_level::info;
  os::log_format log_format = os::log_format::automatic;
  bool access_log = false;
  /// A handler that blocks its event loop for this long is named in a warning. Nullopt disables the warning.
  std::optional<duration> block_warning = std::chrono::milliseconds{100};
  /// The path of an existing file to which `service::run` appends the stop report.
  std::optional<std::string> termination_log{};
  /// If set, receives the log records instead of standard error. It is called on the log thread, so it may block.
  log_sink log{};
};

}  // namespace lastcall
