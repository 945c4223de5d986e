#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <nghttp2/nghttp2.h>

#include "support/client.hpp"

namespace lastcall::testing {

using field_list = std::vector<std::pair<std::string, std::string>>;

/// Returns the four bytes of `number` in network byte order.
std::string encode_big_endian(std::uint32_t number);
std::string make_http2_frame(int type, int flags, int stream_id, std::string_view payload = "");
/// Returns one HEADERS frame that holds a whole request head, as literal fields without indexing.
std::string make_headers_frame(int stream_id, std::string_view method, std::string_view target, bool end_stream = true,
                               const field_list& extra_fields = {});
std::string make_data_frame(int stream_id, std::string_view data, bool end_stream = true);
/// Returns a RST_STREAM frame with the error code CANCEL.
std::string make_reset_frame(int stream_id);
/// Returns a WINDOW_UPDATE frame. The `stream_id` 0 stands for the connection.
std::string make_window_update_frame(int stream_id, std::uint32_t increment);

/// A frame-level HTTP/2 client. The test builds the frames to send, and the client records the frames that it reads.
/// It never sends WINDOW_UPDATE for a stream by itself. It throws the same exceptions as `client`.
class http2_client {
 public:
  struct stream_state : http_response {
    bool ended = false;                       ///< True after END_STREAM.
    std::optional<std::uint32_t> reset_code;  ///< The error code of a RST_STREAM frame.
    std::uint64_t window_granted = 0;         ///< The sum of the WINDOW_UPDATE increments.
  };
  struct goaway {
    std::uint32_t last_stream_id = 0;
    std::uint32_t error_code = 0;
    friend bool operator==(const goaway&, const goaway&) = default;
  };

  /// Sends the connection preface with `initial_window_size`, and opens the connection's window by 1 GiB.
  /// With `std::nullopt` it sends nothing, for a `connection` on which the preface has already been sent.
  explicit http2_client(client connection, std::optional<std::uint32_t> initial_window_size = 65535);

  void send(std::string_view bytes) { transport.send(bytes); }
  /// Reads and records one frame, and returns its type.
  int read_frame();
  /// Reads frames until the response head of the stream has arrived.
  const stream_state& wait_for_head(int stream_id);
  /// Reads frames until the stream has ended or has been reset.
  const stream_state& wait_for_response(int stream_id);
  /// Returns after the server has processed every frame that was sent before this call.
  void synchronize();
  /// Reads frames until the server ends the connection.
  close_kind read_until_closed();

  client transport;
  std::map<int, stream_state> streams;
  std::vector<goaway> goaways;
  bool sends_acks = true;  ///< Whether `read_frame` acknowledges SETTINGS and PING frames.

 private:
  void decode_header_block(std::string_view block, http_response& destination);
  void acknowledge_frame(int type, std::string_view payload);

  std::shared_ptr<nghttp2_hd_inflater> inflater_;
  int ping_ack_count_ = 0;
};

}  // namespace lastcall::testing
