#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>

struct z_stream_s;

namespace lastcall::http {

/// Reports malformed gzip data. The message names the cause, and never quotes the input.
class invalid_gzip : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Decodes one or more concatenated gzip members incrementally, with about 40 KiB of state. The caller bounds the
/// output of each step, so a small input cannot expand without limit.
class gzip_decoder {
 public:
  gzip_decoder();

  /// Removes a prefix from `input`, and appends at most `max_bytes` to `output`. Call it again while input remains or
  /// `has_pending_output` is true. Throws `invalid_gzip`.
  void decode(std::string_view& input, std::string& output, std::size_t max_bytes);
  /// Returns true if `decode` stopped at `max_bytes`, and may produce more output with no further input.
  [[nodiscard]] bool has_pending_output() const noexcept { return state_ == decoder_state::output_full; }
  /// Returns true if the consumed input ends at the end of a member.
  [[nodiscard]] bool is_complete() const noexcept { return state_ == decoder_state::member_ended; }

 private:
  enum class decoder_state : std::uint8_t { needs_input, output_full, member_ended };

  struct stream_deleter {
    void operator()(z_stream_s* stream) const noexcept;
  };

  /// Returns the number of bytes that it has appended to `output`.
  std::size_t inflate_block(std::string_view& input, std::string& output, std::size_t max_bytes);

  std::unique_ptr<z_stream_s, stream_deleter> stream_;
  decoder_state state_ = decoder_state::needs_input;
};

}  // namespace lastcall::http
