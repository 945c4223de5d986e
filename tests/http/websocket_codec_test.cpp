#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <gtest/gtest.h>

#include "http/websocket/frame.hpp"
#include "http/websocket/handshake.hpp"
#include "http/websocket/message_codec.hpp"

namespace lastcall::http {
namespace {

using codec_state = message_codec::state;
constexpr std::size_t codec_max_message_bytes = 100'000;

std::string make_client_frame(frame_opcode opcode, std::string_view payload, bool is_final = true) {
  std::string frame;
  append_client_frame(frame, opcode, payload, {'\x37', '\xfa', '\x21', '\x3d'});
  if (!is_final) frame[0] = static_cast<char>(frame[0] & 0x7f);
  return frame;
}

std::string make_server_close(std::uint16_t code) {
  return {'\x88', '\x02', static_cast<char>(code >> 8U), static_cast<char>(code & 0xffU)};
}

struct codec_result {
  std::vector<std::string> messages;  ///< Each is "text:DATA" or "binary:DATA".
  std::string output;
  codec_state state = codec_state::open;
  bool operator==(const codec_result&) const = default;
};

codec_result decode_in_chunks(message_codec codec, std::string_view input, std::size_t chunk_size) {
  codec_result result;
  for (std::size_t offset = 0; offset < input.size(); offset += chunk_size) {
    std::string_view chunk = input.substr(offset, chunk_size);
    while (const auto incoming = codec.read_message(chunk, result.output)) {
      result.messages.push_back((incoming->binary ? "binary:" : "text:") + incoming->data);
    }
    EXPECT_EQ(chunk, "");
  }
  result.state = codec.get_state();
  return result;
}

/// Also expects that the result does not depend on how `input` is split.
codec_result decode_frames(std::string_view input,
                           const message_codec& codec = message_codec{codec_max_message_bytes}) {
  codec_result result = decode_in_chunks(codec, input, input.size());
  for (const std::size_t chunk_size : {1UZ, 3UZ, 11UZ}) {
    EXPECT_TRUE(decode_in_chunks(codec, input, chunk_size) == result) << "chunk_size=" << chunk_size;
  }
  return result;
}

TEST(WebSocketHandshake, ComputesTheAcceptValueOfRfc6455) {
  EXPECT_TRUE(is_websocket_key("dGhlIHNhbXBsZSBub25jZQ=="));
  EXPECT_FALSE(is_websocket_key("dGhlIHNhbXBsZSBub25jZQ="));
  EXPECT_EQ(compute_websocket_accept("dGhlIHNhbXBsZSBub25jZQ=="), "s3pPLMBiTxaQ9kYGzzhZRbK+xOo=");
}

TEST(WebSocketFrame, WritesTheExamplesOfRfc6455) {
  using namespace std::string_literals;
  EXPECT_EQ(make_client_frame(frame_opcode::text, "Hello"), "\x81\x85\x37\xfa\x21\x3d\x7f\x9f\x4d\x51\x58");
  for (const auto& [size, expected_head] : std::vector<std::pair<std::size_t, std::string>>{
           {125, "\x82\x7d"s},
           {126, "\x82\x7e\x00\x7e"s},
           {65535, "\x82\x7e\xff\xff"s},
           {65536, "\x82\x7f\0\0\0\0\0\1\0\0"s},
       }) {
    const std::string payload(size, 'a');
    std::string frame;
    append_server_frame(frame, frame_opcode::binary, payload);
    EXPECT_TRUE(frame == expected_head + payload) << "size=" << size;
  }
}

TEST(WebSocketCodec, AssemblesFragmentsAndRespondsToAPingBetweenThem) {
  using enum frame_opcode;
  const std::string large(codec_max_message_bytes / 2, '\xff');
  const codec_result result =
      decode_frames(make_client_frame(text, "") + make_client_frame(text, "a\xf0\x9f", false) +
                    make_client_frame(ping, "p") + make_client_frame(continuation, "", false) +
                    make_client_frame(pong, "q") + make_client_frame(continuation, "\x98\x80") +
                    make_client_frame(binary, large, false) + make_client_frame(continuation, large));
  EXPECT_TRUE(result.messages == (std::vector<std::string>{"text:", "text:a😀", "binary:" + large + large}));
  EXPECT_EQ(result.output, "\x8a\x01p");
  EXPECT_EQ(result.state, codec_state::open);
}

TEST(WebSocketCodec, FailsWithTheCloseCodeOfEachViolation) {
  using namespace std::string_literals;
  using enum frame_opcode;
  const std::string first_fragment = make_client_frame(text, "a", false);
  for (const auto& [input, expected_code] : std::vector<std::pair<std::string, int>>{
           {"\x81\x01x", 1002},                          // The frame is not masked.
           {"\xc1\x80****", 1002},                       // A reserved bit is set.
           {"\x83\x80****", 1002},                       // The data opcode is reserved.
           {"\x8b\x80****", 1002},                       // The control opcode is reserved.
           {"\x82\xfe\x00\x7d****"s, 1002},              // The 16-bit length is not minimal.
           {"\x82\xff\0\0\0\0\0\0\xff\xff****"s, 1002},  // The 64-bit length is not minimal.
           {"\x82\xff\x80\0\0\0\0\0\0\0****"s, 1002},    // The 64-bit length has its top bit set.
           {make_client_frame(continuation, "a"), 1002},
           {first_fragment + first_fragment, 1002},
           {make_client_frame(ping, "", false), 1002},
           {make_client_frame(ping, std::string(126, 'a')), 1002},
           {make_client_frame(close, "\x03"), 1002},
           {make_client_frame(close, "\x03\xed"), 1002},
           {make_client_frame(close, format_close_payload(999)), 1002},
           {make_client_frame(close, format_close_payload(2999)), 1002},
           {make_client_frame(close, format_close_payload(5000)), 1002},
           {make_client_frame(close, format_close_payload(1000, "\xff")), 1002},
           {make_client_frame(text, "\xc3"), 1007},
           {make_client_frame(text, "\xed\xa0", false), 1007},
           {make_client_frame(text, "\xf4\x90", false), 1007},
           {make_client_frame(text, "\xc3", false) + make_client_frame(continuation, ""), 1007},
           {first_fragment + make_client_frame(continuation, std::string(codec_max_message_bytes, 'a')), 1009},
           {first_fragment + "\x80\xff\x7f\xff\xff\xff\xff\xff\xff\xff****", 1009},
       }) {
    SCOPED_TRACE(testing::PrintToString(input.substr(0, 20)));
    const codec_result result = decode_frames(input);
    EXPECT_TRUE(result.messages.empty());
    EXPECT_EQ(result.output, make_server_close(static_cast<std::uint16_t>(expected_code)));
    EXPECT_EQ(result.state, codec_state::failed);
  }
}

TEST(WebSocketCodec, EchoesTheCloseCodeAndIgnoresLaterInput) {
  const std::string later_frame = make_client_frame(frame_opcode::text, "late");
  EXPECT_EQ(decode_frames(make_client_frame(frame_opcode::close, format_close_payload(4000, "reason")) + later_frame),
            (codec_result{.output = make_server_close(4000), .state = codec_state::closed}));
  EXPECT_EQ(decode_frames(make_client_frame(frame_opcode::close, "")),
            (codec_result{.output = make_server_close(1000), .state = codec_state::closed}));
}

TEST(WebSocketCodec, DiscardsMessagesAndWritesNothingAfterItsOwnCloseFrame) {
  using enum frame_opcode;
  message_codec codec{codec_max_message_bytes};
  std::string output;
  const std::string frame = make_client_frame(text, "split by the close");
  std::string_view first_part = std::string_view{frame}.substr(0, 10);
  EXPECT_FALSE(codec.read_message(first_part, output));
  EXPECT_GT(codec.get_buffered_size(), 0);

  codec.write_close(close_code::going_away, "", output);
  codec.write_close(close_code::normal, "", output);
  codec.write_ping(output);
  EXPECT_EQ(output, make_server_close(1001));
  EXPECT_EQ(codec.get_buffered_size(), 0);
  EXPECT_EQ(decode_frames(frame.substr(10) + make_client_frame(ping, "") + frame + make_client_frame(close, ""), codec),
            (codec_result{.state = codec_state::closed}));
}

}  // namespace
}  // namespace lastcall::http
