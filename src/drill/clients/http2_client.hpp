#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "drill/clients/client_connection.hpp"
#include "drill/options.hpp"
#include "io/timer.hpp"

struct nghttp2_session;

namespace lastcall::drill {

/// A cleartext HTTP/2 connection by prior knowledge. It carries `client_count` clients, each of which repeats `request`
/// until the service sends GOAWAY or the load stops.
class http2_client final : public client_connection {
 public:
  http2_client(simulated_network& network, const request_message& request, int client_count);

  /// Returns true if the service has replied to the preface with its SETTINGS frame.
  [[nodiscard]] bool has_received_settings() const noexcept { return state_ != session_state::awaiting_settings; }
  /// Returns the error code of the latest GOAWAY, or nullopt if none has arrived.
  [[nodiscard]] std::optional<std::uint32_t> get_goaway_error() const noexcept {
    return state_ == session_state::going_away ? std::optional{goaway_error_} : std::nullopt;
  }

 private:
  /// awaiting_settings -> active on the first SETTINGS frame, and active -> going_away on GOAWAY.
  enum class session_state : std::uint8_t { awaiting_settings, active, going_away };

  struct callbacks;
  struct stream_state {
    request_record* record = nullptr;
    std::string_view unsent_body;
    bool is_response_complete = false;
  };

  void handle_input(std::string_view bytes) override;
  void handle_disconnect(disconnect_cause cause) override;
  void handle_settings();
  void handle_goaway(std::uint32_t error_code) noexcept;
  void handle_stream_close(std::int32_t stream_id, std::uint32_t error_code);
  void schedule_request(int client_index);
  void send_request(int client_index);
  std::string take_output();
  void send_output();

  std::vector<std::pair<std::string, std::string>> header_fields_;
  std::string request_body_;
  int client_count_;
  std::map<std::int32_t, stream_state> streams_;
  std::map<int, timer> think_timers_;  ///< One for each client index.
  std::unique_ptr<nghttp2_session, void (*)(nghttp2_session*)> session_;
  session_state state_ = session_state::awaiting_settings;
  std::uint32_t goaway_error_ = 0;
};

}  // namespace lastcall::drill
