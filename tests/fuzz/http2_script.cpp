#include "http2_script.hpp"

#include <memory>

#include <nghttp2/nghttp2.h>

#include "fuzz.hpp"
#include "http/http2/fields.hpp"

namespace lastcall::fuzz {
namespace {

std::string encode_big_endian(std::size_t number, unsigned size) {
  std::string bytes;
  while (size-- > 0) bytes += static_cast<char>(number >> (8 * size));
  return bytes;
}

std::string make_frame(unsigned type, unsigned flags, std::uint32_t stream_id, std::string_view payload) {
  return encode_big_endian(payload.size(), 3) + encode_big_endian(type, 1) + encode_big_endian(flags, 1) +
         encode_big_endian(stream_id, 4) + std::string{payload};
}

std::string make_header_frames(nghttp2_hd_deflater* deflater, std::string text, unsigned flags,
                               std::uint32_t stream_id) {
  std::vector<nghttp2_nv> fields;
  const auto get_pointer = [&text](std::string_view part) {
    return reinterpret_cast<std::uint8_t*>(text.data()) + (part.data() - text.data());
  };
  for (std::string_view value : split_fields(text, '|')) {
    const std::string_view name = consume_until(value, '=');
    fields.push_back(
        {.name = get_pointer(name), .value = get_pointer(value), .namelen = name.size(), .valuelen = value.size()});
  }
  std::string block(nghttp2_hd_deflate_bound(deflater, fields.data(), fields.size()), '\0');
  block.resize(static_cast<std::size_t>(nghttp2_hd_deflate_hd(deflater, reinterpret_cast<std::uint8_t*>(block.data()),
                                                              block.size(), fields.data(), fields.size())));
  if ((flags & 2U) == 0) return make_frame(NGHTTP2_HEADERS, (flags & 1U) | NGHTTP2_FLAG_END_HEADERS, stream_id, block);
  return make_frame(NGHTTP2_HEADERS, flags & 1U, stream_id, block.substr(0, block.size() / 2)) +
         make_frame(NGHTTP2_CONTINUATION, NGHTTP2_FLAG_END_HEADERS, stream_id, block.substr(block.size() / 2));
}

std::string make_request_fields(std::string_view line, std::uint32_t stream_id) {
  std::string_view path = consume_until(line, '|');
  const std::string method{consume_until(path, ' ')};
  return ":method=" + method + "|:scheme=http|:authority=a|:path=" + std::string{path} +
         "|x-stream=" + std::to_string(stream_id) + (line.empty() ? "" : "|") + std::string{line};
}

std::string make_control_frame(char command, unsigned flags, std::uint32_t stream_id, std::string_view payload) {
  const auto fit_payload = [payload](std::size_t size) {
    return (std::string(size, '\0') += payload).substr(payload.size());
  };
  switch (command) {
    case 'R':
      return make_frame(NGHTTP2_RST_STREAM, 0, stream_id, fit_payload(4));
    case 'W':
      return make_frame(NGHTTP2_WINDOW_UPDATE, 0, stream_id, fit_payload(4));
    case 'S':
      return make_frame(NGHTTP2_SETTINGS, flags & 1U, 0, payload.substr(0, payload.size() / 6 * 6));
    case 'P':
      return make_frame(NGHTTP2_PING, flags & 1U, 0, fit_payload(8));
    case 'G':
      return make_frame(NGHTTP2_GOAWAY, 0, 0, fit_payload(8));
    default:
      return make_frame(static_cast<unsigned char>(command) % 16U, flags, stream_id, payload);
  }
}

std::string make_data_frame(unsigned flags, std::uint32_t stream_id, std::string_view data) {
  if ((flags & 2U) == 0) return make_frame(NGHTTP2_DATA, flags & 1U, stream_id, data);
  return make_frame(NGHTTP2_DATA, (flags & 1U) | NGHTTP2_FLAG_PADDED, stream_id,
                    '\3' + std::string{data} + std::string(3, '\0'));
}

}  // namespace

http2_script::http2_script(std::string_view lines)
    : bytes{std::string{http::http2_preface} + make_frame(NGHTTP2_SETTINGS, 0, 0, {})} {
  nghttp2_hd_deflater* new_deflater = nullptr;
  require(nghttp2_hd_deflate_new(&new_deflater, 4096) == 0, "nghttp2 allocates an HPACK encoder");
  const std::unique_ptr<nghttp2_hd_deflater, void (*)(nghttp2_hd_deflater*)> deflater{new_deflater,
                                                                                      nghttp2_hd_deflate_del};

  constexpr std::size_t max_script_bytes = 20'000;
  while (!lines.empty() && bytes.size() < max_script_bytes) {
    std::string_view line = consume_until(lines, '\n');
    const auto command = static_cast<char>(consume_byte(line));
    const std::uint32_t stream_index = consume_byte(line) % 16U;
    const std::uint32_t stream_id = stream_index == 0 ? 0 : 2 * stream_index - 1;
    const unsigned flags = consume_byte(line);
    std::string frame;
    if (command == 'Q' || command == 'T') {
      frame = make_header_frames(
          deflater.get(), command == 'Q' ? make_request_fields(line, stream_id) : std::string{line}, flags, stream_id);
      has_untracked_frames = has_untracked_frames || (command == 'T' && line.contains(':'));
      streams.try_emplace(stream_id);
    } else if (command == 'D') {
      frame = make_data_frame(flags, stream_id, line);
    } else {
      frame = make_control_frame(command, flags, stream_id, line);
      has_untracked_frames = has_untracked_frames || !std::string_view{"RWSPG"}.contains(command);
      can_block_responses = can_block_responses || (command != 'W' && command != 'P');
    }

    // HEADERS frames are not repeated, because that would desynchronize the two HPACK tables.
    const bool is_repeated = (flags & 4U) != 0 && std::string_view{"DRWSP"}.contains(command);
    can_block_responses = can_block_responses || is_repeated;
    for (int count = is_repeated ? 300 : 1; count > 0 && bytes.size() < max_script_bytes; --count) {
      bytes += frame;
      track_frame(command, flags, stream_id, line);
    }
  }
}

void http2_script::track_frame(char command, unsigned flags, std::uint32_t stream_id, std::string_view payload) {
  const auto entry = streams.find(stream_id);
  if (entry == streams.end() || entry->second.ended || !std::string_view{"QTD"}.contains(command)) return;
  if (command == 'D') entry->second.body += payload;
  entry->second.ended = (flags & 1U) != 0;
}

}  // namespace lastcall::fuzz
