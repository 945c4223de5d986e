#include "http/compression/gzip_decoder.hpp"

#include <zlib.h>

#include <algorithm>
#include <array>
#include <limits>
#include <new>

namespace lastcall::http {

void gzip_decoder::stream_deleter::operator()(z_stream_s* stream) const noexcept {
  ::inflateEnd(stream);
  delete stream;
}

gzip_decoder::gzip_decoder() : stream_{new z_stream{}} {
  constexpr int gzip_window_bits = MAX_WBITS + 16;
  if (inflateInit2(stream_.get(), gzip_window_bits) != Z_OK) throw std::bad_alloc{};
}

void gzip_decoder::decode(std::string_view& input, std::string& output, std::size_t max_bytes) {
  while (max_bytes > 0 && (!input.empty() || has_pending_output())) {
    if (is_complete()) ::inflateReset(stream_.get());
    max_bytes -= inflate_block(input, output, max_bytes);
  }
}

std::size_t gzip_decoder::inflate_block(std::string_view& input, std::string& output, std::size_t max_bytes) {
  std::array<char, std::size_t{32} << 10U> block;  // NOLINT(*-member-init): zlib fills it.
  const auto input_size = static_cast<uInt>(std::min<std::size_t>(input.size(), std::numeric_limits<uInt>::max()));
  const auto block_size = static_cast<uInt>(std::min(max_bytes, block.size()));
  stream_->next_in = reinterpret_cast<Bytef*>(const_cast<char*>(input.data()));
  stream_->avail_in = input_size;
  stream_->next_out = reinterpret_cast<Bytef*>(block.data());
  stream_->avail_out = block_size;

  const int result = ::inflate(stream_.get(), Z_NO_FLUSH);
  if (result == Z_MEM_ERROR) throw std::bad_alloc{};
  if (result != Z_OK && result != Z_STREAM_END && result != Z_BUF_ERROR) {
    throw invalid_gzip{std::string{"invalid gzip data: "} + (stream_->msg != nullptr ? stream_->msg : "unknown error")};
  }
  if (result == Z_STREAM_END) {
    state_ = decoder_state::member_ended;
  } else {
    state_ = stream_->avail_out == 0 ? decoder_state::output_full : decoder_state::needs_input;
  }
  input.remove_prefix(input_size - stream_->avail_in);
  const std::size_t output_size = block_size - stream_->avail_out;
  output.append(block.data(), output_size);
  return output_size;
}

}  // namespace lastcall::http
