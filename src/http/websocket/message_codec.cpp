#include "http/websocket/message_codec.hpp"

#include <algorithm>
#include <array>
#include <cassert>
#include <span>
#include <utility>

#include "os/utf8.hpp"

namespace lastcall::http {
namespace {

/// Returns true if `prefix` is the start of a valid UTF-8 sequence that needs more bytes. Each lead byte permits either
/// the lowest or the highest continuation byte after it, so padding with those two finds any valid completion.
[[gnu::noinline]] bool is_incomplete_utf8_sequence(std::string_view prefix) {
  std::array<char, 4> padded{};
  if (prefix.size() >= padded.size()) return false;
  return std::ranges::any_of(std::array{'\x80', '\xbf'}, [&](char continuation_byte) {
    padded.fill(continuation_byte);
    std::ranges::copy(prefix, padded.begin());
    return os::find_invalid_utf8({padded.data(), padded.size()}) != 0;
  });
}

bool is_valid_close_payload(std::string_view payload) {
  if (payload.empty()) return true;
  return is_valid_close_code(parse_close_code(payload)) &&
         os::find_invalid_utf8(payload.substr(2)) == std::string_view::npos;
}

}  // namespace

[[gnu::flatten]] std::optional<message> message_codec::read_message(std::string_view& input, std::string& output) {
  while (!input.empty() && !is_finished()) {
    const frame_chunk chunk = reader_.read_chunk(input);
    if (chunk.completes_head) begin_frame(reader_.get_head(), output);
    if (is_finished() || (chunk.payload.empty() && !chunk.completes_frame)) continue;
    if (is_control_opcode(reader_.get_head().opcode)) {
      read_control_chunk(chunk, output);
    } else if (is_open() && read_data_chunk(chunk, output)) {
      return std::exchange(message_, {});
    }
  }
  input.remove_prefix(input.size());
  return std::nullopt;
}

std::optional<std::uint16_t> message_codec::validate_head(const frame_head& head) const noexcept {
  if (!head.is_masked || head.has_reserved_bits || !head.has_minimal_length) return close_code::protocol_violation;
  if (!std::in_range<std::int64_t>(head.payload_size)) return close_code::protocol_violation;
  switch (head.opcode) {
    case frame_opcode::text:
    case frame_opcode::binary:
    case frame_opcode::continuation: {
      if ((head.opcode == frame_opcode::continuation) != expects_continuation_) return close_code::protocol_violation;
      const std::size_t previous_size = expects_continuation_ ? message_size_ : 0;
      if (head.payload_size > max_message_bytes_ - previous_size) return close_code::message_too_big;
      return std::nullopt;
    }
    case frame_opcode::close:
    case frame_opcode::ping:
    case frame_opcode::pong:
      if (head.is_final && head.payload_size <= max_control_payload_size) return std::nullopt;
      break;
  }
  return close_code::protocol_violation;
}

void message_codec::begin_frame(const frame_head& head, std::string& output) {
  if (const auto code = validate_head(head)) return transition_to(state::failed, output, *code);
  if (is_control_opcode(head.opcode)) return control_payload_.clear();
  if (head.opcode != frame_opcode::continuation) {
    message_.binary = head.opcode == frame_opcode::binary;
    message_size_ = validated_size_ = 0;
    expander_ = {};
    if (!is_open()) ++discarded_count_;
  }
  message_size_ += static_cast<std::size_t>(head.payload_size);
  expects_continuation_ = !head.is_final;
}

[[gnu::noinline]] void message_codec::read_control_chunk(const frame_chunk& chunk, std::string& output) {
  append_unmasked(chunk, control_payload_);
  if (!chunk.completes_frame) return;
  const frame_opcode opcode = reader_.get_head().opcode;
  if (opcode == frame_opcode::close) return handle_close_frame(output);
  if (opcode == frame_opcode::ping && is_open()) append_server_frame(output, frame_opcode::pong, control_payload_);
}

bool message_codec::read_data_chunk(const frame_chunk& chunk, std::string& output) {
  if (chunk.payload.size() < message_size_) {
    expander_.prepare_append(message_.data, message_.data.size() + chunk.payload.size(),
                             expects_continuation_ ? 0 : message_size_);
  }
  append_unmasked(chunk, message_.data);
  const bool is_complete = chunk.completes_frame && !expects_continuation_;
  if (message_.binary || validate_text(is_complete)) return is_complete;
  transition_to(state::failed, output, close_code::invalid_payload);
  return false;
}

void message_codec::append_unmasked(const frame_chunk& chunk, std::string& destination) const {
  destination += chunk.payload;
  apply_mask(std::span{destination}.last(chunk.payload.size()), reader_.get_head().mask, chunk.payload_offset);
}

bool message_codec::validate_text(bool is_complete) {
  const std::string_view unvalidated = std::string_view{message_.data}.substr(validated_size_);
  const std::size_t valid_size = std::min(os::find_invalid_utf8(unvalidated), unvalidated.size());
  validated_size_ += valid_size;
  if (valid_size == unvalidated.size()) return true;
  return !is_complete && is_incomplete_utf8_sequence(unvalidated.substr(valid_size));
}

void message_codec::handle_close_frame(std::string& output) {
  if (!is_valid_close_payload(control_payload_)) {
    return transition_to(state::failed, output, close_code::protocol_violation);
  }
  const std::uint16_t code = parse_close_code(control_payload_);
  transition_to(state::closed, output, code == close_code::no_status ? close_code::normal : code);
}

[[gnu::cold, gnu::noinline]] void message_codec::transition_to(state next, std::string& output, std::uint16_t code,
                                                               std::string_view reason) {
  assert(next > state_ && !is_finished());
  assert(reason.size() <= max_close_reason_size);
  const state previous = std::exchange(state_, next);
  if (previous != state::open) return;
  std::string{}.swap(message_.data);
  append_server_frame(output, frame_opcode::close, format_close_payload(code, reason));
}

void message_codec::write_message_head(const message& outgoing, std::string& output) const {
  assert(is_open());
  append_server_frame_head(output, outgoing.binary ? frame_opcode::binary : frame_opcode::text, outgoing.data.size());
}

void message_codec::write_ping(std::string& output) const {
  if (is_open()) append_server_frame(output, frame_opcode::ping, {});
}

void message_codec::write_close(std::uint16_t code, std::string_view reason, std::string& output) {
  if (!is_open()) return;
  const bool is_within_data_frame = reader_.is_within_payload() && !is_control_opcode(reader_.get_head().opcode);
  if (is_within_data_frame || expects_continuation_) ++discarded_count_;
  transition_to(state::close_sent, output, code, reason);
}

}  // namespace lastcall::http
