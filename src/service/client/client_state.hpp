#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <lastcall/service/client.hpp>

#include "client/call/client_config.hpp"
#include "client/call/loop_client.hpp"
#include "client/call/outgoing_request.hpp"

namespace lastcall::detail {

/// What the handles of one `client` share: its settings, and a `loop_client` for each event loop. It is a resource of
/// its service, which keeps it alive. Thread-safe.
class client_state {
 public:
  /// Creates the state of a client, and adds it to the resources of `app`.
  static std::shared_ptr<client_state> add_to_service(service& app, std::string_view base_url, client_options options);

  explicit client_state(std::shared_ptr<http_client::client_config> config);

  /// Validates `arguments`, and copies what the call inherits from its parent request.
  [[nodiscard]] http_client::outgoing_request make_request(const call_arguments& arguments) const;
  /// Returns the part of the calling event loop. Throws `std::logic_error` on any other thread, and unless the client
  /// is open.
  [[nodiscard]] const std::shared_ptr<http_client::loop_client>& get_current_loop_client() const;
  /// Returns the part of the next responsive event loop. Throws `std::logic_error` unless the client is open.
  [[nodiscard]] const std::shared_ptr<http_client::loop_client>& select_loop_client();

 private:
  /// The transitions are in this order. `loops_` is constant from `open` on.
  enum class client_phase : std::uint8_t { created, open, closed };

  void throw_unless_open() const;
  void open(service_runtime& runtime);
  /// Closes each part on its loop, and then calls `done`.
  void close(completion done);
  /// Closes the parts of a client whose close step was skipped. The loops must have stopped.
  void close_after_loops_stopped();
  void record_calls_as_cut();

  std::shared_ptr<http_client::client_config> config_;
  std::string name_;
  std::vector<std::shared_ptr<http_client::loop_client>> loops_;
  std::atomic<client_phase> phase_{client_phase::created};
  std::atomic<std::size_t> next_loop_index_{0};
};

}  // namespace lastcall::detail
