#pragma once

// The interface between the supervisor's policy and the mechanism that runs a program. Every call in either direction
// runs on the supervisor's scheduler, and a launcher never reports an event from inside a call that it received.

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include <lastcall/core/time.hpp>

#include "os/process/children.hpp"
#include "supervisor/program.hpp"

namespace lastcall::cli {

/// Numbers a set of workers that a restart starts together. The first generation is 1.
using generation = std::int64_t;
/// Identifies one run of the program, which is one worker of a generation. It is never reused.
using instance_id = std::int64_t;

struct launch_request {
  instance_id id = 0;
  generation generation_number = 0;
  std::size_t worker_index = 0;
  const program_settings& program;  ///< It is valid only during the call that receives the request.
};

/// A snapshot of one instance. The counts cover requests to the public port, without health probes.
struct instance_statistics {
  pid_t pid = 0;                     ///< It also identifies the process group.
  std::uint16_t port = 0;            ///< The private port of a proxied app, or 0.
  std::uint64_t response_count = 0;  ///< It never decreases.
  std::uint64_t error_count = 0;     ///< The responses with a 5xx status. It never decreases.
  std::uint64_t active_count = 0;    ///< The requests in progress, including streams.
};

enum class extension_kind : std::uint8_t {
  fixed,        ///< Applies even if the retirement is shortened. Only an instance's first one counts.
  provisional,  ///< Applies only until the retirement is shortened.
};

/// The events that a launcher reports. The supervisor ignores an event that does not apply to the instance's state.
class generation_events {
 public:
  generation_events() = default;
  generation_events(const generation_events&) = delete;
  generation_events& operator=(const generation_events&) = delete;
  virtual ~generation_events() = default;

  virtual void on_ready(instance_id id) = 0;
  /// Reports why instance `id` is not ready yet. The error message includes `reason` if the start times out.
  virtual void on_not_ready(instance_id id, std::string reason) = 0;
  /// Reports that instance `id` is running but can never become ready.
  virtual void on_start_failed(instance_id id, const std::string& reason) = 0;
  /// Reports a heartbeat. After its first heartbeat, an instance that stops sending them is replaced.
  virtual void on_heartbeat(instance_id id) = 0;
  /// Reports the readiness of an instance that is being watched. `error` is empty if it is ready.
  virtual void on_readiness(instance_id /*id*/, const std::string& /*error*/) {}
  /// Reports that instance `id` has begun to stop, with or without a request from the supervisor.
  virtual void on_stopping(instance_id id) = 0;
  /// Reports that instance `id` requests not to be killed until `time_left` from now.
  virtual void on_extension(instance_id id, duration time_left, extension_kind kind) = 0;
  virtual void on_accepting_stopped(instance_id id) = 0;
  /// Reports that instance `id` is retiring but makes no progress.
  virtual void on_frozen(instance_id id) = 0;
  /// Reports the exit of instance `id`. `cut_count` is nullopt if the program did not report how much work it cut.
  virtual void on_exited(instance_id id, os::exit_status status, std::optional<std::uint64_t> cut_count) = 0;
  /// Reports that the launcher itself has failed and cannot serve. The supervisor stops as it does on SIGTERM.
  virtual void on_launcher_failed() = 0;
};

enum class stop_kind : std::uint8_t {
  retire,           ///< Another instance serves. This one must accept no new work, and finish its current work.
  retire_promptly,  ///< As `retire`, but within GRACE_MS. It may follow `retire`.
  stop,             ///< The service is stopping, and `close` has been called. A retirement continues.
  interrupt,        ///< The first SIGINT: as `stop`, with no lame duck. It may follow any of the above.
  force,            ///< The second SIGINT: cut now. It follows `interrupt`.
};

/// Starts and signals the processes of each instance.
class launcher {
 public:
  launcher() = default;
  launcher(const launcher&) = delete;
  launcher& operator=(const launcher&) = delete;
  virtual ~launcher() = default;

  /// Starts an instance, whose events go to `events`. Throws `std::system_error` if the program cannot be executed,
  /// and `std::runtime_error` if its configuration is invalid; no event follows an exception.
  virtual void launch_instance(const launch_request& request, generation_events& events) = 0;
  /// Makes instance `id`, which is ready or a standby, receive new requests. The supervisor calls it before it retires
  /// the predecessor or makes that a standby.
  virtual void promote(instance_id /*id*/) {}
  /// Makes a serving instance receive no new request, but keep running with its streams and heartbeats until `promote`
  /// or `request_stop`. Returns false, and changes nothing, if the program does not support that.
  virtual bool enter_standby(instance_id /*id*/) { return false; }
  /// Sends `percent` of the requests to the serving instances and the rest to the standbys. The initial value is 100.
  virtual void set_canary_percent(double /*percent*/) {}
  /// Announces whether a serving instance sends heartbeats. One that does not should get requests only as a last
  /// resort.
  virtual void set_responsive(instance_id /*id*/, bool /*is_responsive*/) {}
  /// Begins or ends the watch of instance `id`. While it is watched and does not hang, the launcher calls
  /// `on_readiness` at least every 250 ms, and its statistics are at most 20 ms old. Returns false if the program does
  /// not support that.
  virtual bool set_watched(instance_id /*id*/, bool /*is_watched*/) { return false; }
  /// Returns the latest statistics of instance `id`, without blocking.
  [[nodiscard]] virtual instance_statistics get_statistics(instance_id /*id*/) const { return {}; }
  /// Lets the WebSockets and subscriptions of instance `id` stay open for `timeout`, unless its retirement is
  /// shortened. A `stop_kind::retire` follows at once, with a deadline that includes `timeout`.
  virtual void keep_streams(instance_id /*id*/, duration /*timeout*/) {}
  /// Requests that instance `id` stop by `deadline`, after which `kill` follows.
  virtual void request_stop(instance_id id, stop_kind kind, time_point deadline) = 0;
  /// Kills instance `id`, whose deadline has passed.
  virtual void kill(instance_id id) = 0;
  /// Publishes `total`, the amount of work that all retired instances have cut.
  virtual void publish_cut_count(std::uint64_t /*total*/) {}
  /// Publishes the supervisor's status for the admin port, as a JSON object.
  virtual void publish_status(const std::string& /*json*/) {}
  /// Announces that no further instance will be launched. `is_serving` is true if an instance is known to serve.
  virtual void close(bool is_serving) = 0;
  /// Disconnects the clients that are still waiting, and returns their number. It is called once, after the last exit.
  virtual std::size_t drop_waiting_clients() = 0;
};

}  // namespace lastcall::cli
