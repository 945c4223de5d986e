#include "http/websocket/frame.hpp"

#include <algorithm>
#include <cstring>

namespace lastcall::http {
namespace {

// The bits of a frame's first byte.
constexpr unsigned final_bit = 0x80;
constexpr unsigned reserved_bits = 0x70;
constexpr unsigned opcode_bits = 0x0f;
// The bits of its second byte.
constexpr unsigned mask_bit = 0x80;
constexpr unsigned length_bits = 0x7f;
// The values of `length_bits` that announce an extended length.
constexpr unsigned length_code_16_bit = 126;
constexpr unsigned length_code_64_bit = 127;

constexpr unsigned get_length_code(std::uint64_t payload_size) noexcept {
  if (payload_size < length_code_16_bit) return static_cast<unsigned>(payload_size);
  return payload_size <= 0xffff ? length_code_16_bit : length_code_64_bit;
}

constexpr std::size_t get_extended_length_size(unsigned length_code) noexcept {
  if (length_code < length_code_16_bit) return 0;
  return length_code == length_code_16_bit ? 2 : 8;
}

std::uint64_t parse_big_endian(std::string_view encoded) noexcept {
  std::uint64_t value = 0;
  for (const char byte : encoded) value = value << 8U | static_cast<unsigned char>(byte);
  return value;
}

void append_big_endian(std::string& output, std::uint64_t value, std::size_t byte_count) {
  while (byte_count-- > 0) output += static_cast<char>(value >> (8 * byte_count));
}

void append_frame_head(std::string& output, frame_opcode opcode, std::uint64_t payload_size, bool is_masked) {
  const unsigned length_code = get_length_code(payload_size);
  output += static_cast<char>(final_bit | static_cast<unsigned>(opcode));
  output += static_cast<char>(length_code | (is_masked ? mask_bit : 0));
  append_big_endian(output, payload_size, get_extended_length_size(length_code));
}

}  // namespace

frame_chunk frame_reader::read_chunk(std::string_view& input) noexcept {
  frame_chunk chunk;
  if (remaining_size_ == 0) {
    if (!read_head(input)) return chunk;
    chunk.completes_head = true;
    remaining_size_ = head_.payload_size;
  }
  chunk.payload_offset = head_.payload_size - remaining_size_;
  chunk.payload = input.substr(0, static_cast<std::size_t>(std::min<std::uint64_t>(remaining_size_, input.size())));
  input.remove_prefix(chunk.payload.size());
  remaining_size_ -= chunk.payload.size();
  chunk.completes_frame = remaining_size_ == 0;
  return chunk;
}

bool frame_reader::read_head(std::string_view& input) noexcept {
  const auto buffer_head_bytes = [&](std::size_t size) {
    for (; head_size_ < size && !input.empty(); input.remove_prefix(1)) head_bytes_[head_size_++] = input.front();
    return head_size_ >= size;
  };
  if (!buffer_head_bytes(1)) return false;
  const unsigned first_byte = static_cast<unsigned char>(head_bytes_[0]);
  head_.opcode = static_cast<frame_opcode>(first_byte & opcode_bits);
  head_.is_final = (first_byte & final_bit) != 0;
  head_.has_reserved_bits = (first_byte & reserved_bits) != 0;

  if (!buffer_head_bytes(2)) return false;
  const unsigned second_byte = static_cast<unsigned char>(head_bytes_[1]);
  const unsigned length_code = second_byte & length_bits;
  const std::size_t length_size = get_extended_length_size(length_code);
  head_.is_masked = (second_byte & mask_bit) != 0;

  if (!buffer_head_bytes(2 + length_size + (head_.is_masked ? head_.mask.size() : 0))) return false;
  head_.payload_size = length_size == 0 ? length_code : parse_big_endian({&head_bytes_[2], length_size});
  head_.has_minimal_length = length_code == get_length_code(head_.payload_size);
  head_.mask = {};
  if (head_.is_masked) std::copy_n(&head_bytes_[2 + length_size], head_.mask.size(), head_.mask.begin());
  head_size_ = 0;
  return true;
}

void apply_mask(std::span<char> payload, masking_key mask, std::uint64_t payload_offset) noexcept {
  std::array<char, sizeof(std::uint64_t)> pattern{};
  for (std::size_t index = 0; index < pattern.size(); ++index) {
    pattern[index] = mask[(payload_offset + index) % mask.size()];
  }
  std::uint64_t pattern_block = 0;
  std::memcpy(&pattern_block, pattern.data(), sizeof pattern_block);
  std::size_t offset = 0;
  for (; payload.size() - offset >= sizeof pattern_block; offset += sizeof pattern_block) {
    std::uint64_t block = 0;
    std::memcpy(&block, payload.data() + offset, sizeof block);
    block ^= pattern_block;
    std::memcpy(payload.data() + offset, &block, sizeof block);
  }
  for (; offset < payload.size(); ++offset) {
    payload[offset] = static_cast<char>(payload[offset] ^ pattern[offset % pattern.size()]);
  }
}

void append_server_frame_head(std::string& output, frame_opcode opcode, std::size_t payload_size) {
  append_frame_head(output, opcode, payload_size, false);
}

void append_server_frame(std::string& output, frame_opcode opcode, std::string_view payload) {
  append_server_frame_head(output, opcode, payload.size());
  output += payload;
}

void append_client_frame(std::string& output, frame_opcode opcode, std::string_view payload, masking_key mask) {
  append_frame_head(output, opcode, payload.size(), true);
  output.append(mask.data(), mask.size()).append(payload);
  apply_mask(std::span{output}.last(payload.size()), mask, 0);
}

std::string format_close_payload(std::uint16_t code, std::string_view reason) {
  std::string payload;
  if (code == close_code::no_status) return payload;
  append_big_endian(payload, code, 2);
  payload += reason;
  return payload;
}

std::uint16_t parse_close_code(std::string_view payload) noexcept {
  if (payload.size() < 2) return close_code::no_status;
  return static_cast<std::uint16_t>(parse_big_endian(payload.substr(0, 2)));
}

}  // namespace lastcall::http
