#pragma once

// Opens event streams and WebSockets through a `proxy_fixture`, and acts as both of their ends.

#include <format>
#include <string>
#include <string_view>

#include "proxy/proxy_fixture.hpp"
#include "support/websocket_client.hpp"

namespace lastcall::testing {

inline forwarded_request open_event_stream(const proxy_fixture& proxy, const std::string& request,
                                           std::string_view first_bytes, std::string_view extra_headers = "") {
  auto stream = proxy.forward_request(request, 4096);
  stream.upstream.send(
      std::format("HTTP/1.1 200 OK\r\nContent-Type: text/event-stream; charset=utf-8\r\n{}"
                  "Transfer-Encoding: chunked\r\n\r\n{}",
                  extra_headers, make_chunk(first_bytes)));
  EXPECT_EQ(stream.downstream.read_head().status, 200);
  EXPECT_EQ(stream.downstream.read_chunk(), first_bytes);
  return stream;
}

inline forwarded_request open_websocket(const proxy_fixture& proxy) {
  auto socket = proxy.forward_request(make_upgrade("/ws"));
  socket.upstream.send("HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n");
  EXPECT_EQ(socket.downstream.read_head().status, 101);
  return socket;
}

inline void send_client_message(forwarded_request& socket, std::string_view text) {
  const std::string frame = make_masked_frame(opcode::text, text);
  socket.downstream.send(frame);
  EXPECT_EQ(socket.upstream.read_bytes(frame.size()), frame);
}

/// Sends a frame as the app, and expects it to be the next frame that the client receives.
inline void expect_app_frame_arrives(forwarded_request& socket, char first_byte, std::string_view data) {
  socket.upstream.send(std::string{first_byte, static_cast<char>(data.size())}.append(data));
  EXPECT_EQ(read_websocket_frame(socket.downstream).data, data);
}

/// Reads, as the app, the close frame with code 1001 that the proxy sends.
inline void expect_app_receives_close(forwarded_request& socket) {
  EXPECT_EQ(socket.upstream.read_bytes(8), std::string_view("\x88\x82\0\0\0\0\x03\xe9", 8));
}

/// Replies with code 1000 to the proxy's close frame, and expects the client to receive code 1001.
inline void complete_app_close(forwarded_request& socket) {
  socket.upstream.send("\x88\x02\x03\xe8");
  EXPECT_EQ(read_websocket_frame(socket.downstream).get_close_code(), 1001);
}

inline void send_client_close(forwarded_request& socket) {
  socket.downstream.send(make_masked_frame(opcode::close, "\x03\xe9"));
}

}  // namespace lastcall::testing
