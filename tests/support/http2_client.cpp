#include "support/http2_client.hpp"

#include <algorithm>
#include <stdexcept>

namespace lastcall::testing {
namespace {

/// Decodes the first four bytes of `bytes`, or all of them if there are fewer.
std::uint32_t decode_big_endian(std::string_view bytes) {
  std::uint32_t number = 0;
  for (const char byte : bytes.substr(0, 4)) number = number << 8U | static_cast<std::uint8_t>(byte);
  return number;
}

/// Returns `text` as an HPACK string literal without Huffman coding (RFC 7541, section 5.2).
std::string encode_hpack_string(std::string_view text) {
  std::string bytes{static_cast<char>(std::min<std::size_t>(text.size(), 127))};
  if (text.size() >= 127) {
    std::size_t remainder = text.size() - 127;
    for (; remainder >= 128; remainder >>= 7U) bytes += static_cast<char>(remainder | 128U);
    bytes += static_cast<char>(remainder);
  }
  return bytes.append(text);
}

}  // namespace

std::string encode_big_endian(std::uint32_t number) {
  return {static_cast<char>(number >> 24U), static_cast<char>(number >> 16U), static_cast<char>(number >> 8U),
          static_cast<char>(number)};
}

std::string make_http2_frame(int type, int flags, int stream_id, std::string_view payload) {
  return encode_big_endian(static_cast<std::uint32_t>(payload.size())).substr(1) + static_cast<char>(type) +
         static_cast<char>(flags) + encode_big_endian(stream_id) + std::string{payload};
}

std::string make_headers_frame(int stream_id, std::string_view method, std::string_view target, bool end_stream,
                               const field_list& extra_fields) {
  std::string block;
  const auto append_field = [&block](std::string_view name, std::string_view value) {
    block += '\0' + encode_hpack_string(name) + encode_hpack_string(value);
  };
  append_field(":method", method);
  append_field(":scheme", "http");
  append_field(":authority", "test");
  append_field(":path", target);
  for (const auto& [name, value] : extra_fields) append_field(name, value);
  const int flags = NGHTTP2_FLAG_END_HEADERS | (end_stream ? NGHTTP2_FLAG_END_STREAM : NGHTTP2_FLAG_NONE);
  return make_http2_frame(NGHTTP2_HEADERS, flags, stream_id, block);
}

std::string make_data_frame(int stream_id, std::string_view data, bool end_stream) {
  return make_http2_frame(NGHTTP2_DATA, end_stream ? NGHTTP2_FLAG_END_STREAM : NGHTTP2_FLAG_NONE, stream_id, data);
}

std::string make_reset_frame(int stream_id) {
  return make_http2_frame(NGHTTP2_RST_STREAM, 0, stream_id, encode_big_endian(NGHTTP2_CANCEL));
}

std::string make_window_update_frame(int stream_id, std::uint32_t increment) {
  return make_http2_frame(NGHTTP2_WINDOW_UPDATE, 0, stream_id, encode_big_endian(increment));
}

http2_client::http2_client(client connection, std::optional<std::uint32_t> initial_window_size)
    : transport{std::move(connection)} {
  nghttp2_hd_inflater* inflater = nullptr;
  nghttp2_hd_inflate_new(&inflater);
  inflater_.reset(inflater, nghttp2_hd_inflate_del);
  if (!initial_window_size) return;
  const std::string setting =
      std::string{0, NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE} + encode_big_endian(*initial_window_size);
  send(NGHTTP2_CLIENT_MAGIC + make_http2_frame(NGHTTP2_SETTINGS, 0, 0, setting) +
       make_window_update_frame(0, 1U << 30U));
}

void http2_client::decode_header_block(std::string_view block, http_response& destination) {
  for (int flags = 0; (flags & NGHTTP2_HD_INFLATE_FINAL) == 0;) {
    nghttp2_nv field{};
    flags = 0;
    const auto consumed_bytes = nghttp2_hd_inflate_hd2(
        inflater_.get(), &field, &flags, reinterpret_cast<const std::uint8_t*>(block.data()), block.size(), 1);
    if (consumed_bytes < 0) throw std::runtime_error{"the server sent an invalid HPACK header block"};
    block.remove_prefix(consumed_bytes);
    if ((flags & NGHTTP2_HD_INFLATE_EMIT) != 0) {
      destination.headers[{field.name, field.name + field.namelen}] = {field.value, field.value + field.valuelen};
    }
  }
  nghttp2_hd_inflate_end_headers(inflater_.get());
  destination.status = std::stoi(destination.get_header(":status"));
}

void http2_client::acknowledge_frame(int type, std::string_view payload) {
  if (!sends_acks) return;
  try {
    send(make_http2_frame(type, NGHTTP2_FLAG_ACK, 0, payload));
  } catch (const connection_closed_error&) {
    sends_acks = false;  // The server has closed the connection, but its last frames can still be read.
  }
}

int http2_client::read_frame() {
  const std::string header = transport.read_bytes(9);
  const std::string payload = transport.read_bytes(decode_big_endian(header.substr(0, 3)));
  const int type = static_cast<std::uint8_t>(header[3]);
  const bool is_ack = (header[4] & NGHTTP2_FLAG_ACK) != 0;
  const bool is_end_stream = (header[4] & NGHTTP2_FLAG_END_STREAM) != 0;
  stream_state& stream = streams[static_cast<int>(decode_big_endian(header.substr(5)))];
  switch (type) {
    case NGHTTP2_HEADERS:
      decode_header_block(payload, stream);
      stream.ended = is_end_stream;
      break;
    case NGHTTP2_DATA:
      stream.body += payload;
      stream.ended = is_end_stream;
      break;
    case NGHTTP2_RST_STREAM:
      stream.reset_code = decode_big_endian(payload);
      break;
    case NGHTTP2_WINDOW_UPDATE:
      stream.window_granted += decode_big_endian(payload);
      break;
    case NGHTTP2_GOAWAY:
      goaways.push_back(
          {.last_stream_id = decode_big_endian(payload), .error_code = decode_big_endian(payload.substr(4))});
      break;
    case NGHTTP2_SETTINGS:
      if (!is_ack) acknowledge_frame(type, "");
      break;
    case NGHTTP2_PING:
      if (is_ack) {
        ++ping_ack_count_;
      } else {
        acknowledge_frame(type, payload);
      }
      break;
    default:
      break;
  }
  return type;
}

const http2_client::stream_state& http2_client::wait_for_head(int stream_id) {
  const stream_state& stream = streams[stream_id];
  while (stream.status == 0) read_frame();
  return stream;
}

const http2_client::stream_state& http2_client::wait_for_response(int stream_id) {
  const stream_state& stream = streams[stream_id];
  while (!stream.ended && !stream.reset_code) read_frame();
  return stream;
}

void http2_client::synchronize() {
  // The server sends a PING acknowledgement ahead of its queued frames, so only the second one is sure to follow them.
  for (int round = 0; round < 2; ++round) {
    const int expected_count = ping_ack_count_ + 1;
    send(make_http2_frame(NGHTTP2_PING, 0, 0, "testsync"));
    while (ping_ack_count_ < expected_count) read_frame();
  }
}

close_kind http2_client::read_until_closed() {
  try {
    while (true) read_frame();
  } catch (const connection_closed_error& error) {
    return error.get_kind();
  }
}

}  // namespace lastcall::testing
