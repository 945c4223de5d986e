#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "http/compression/gzip_decoder.hpp"
#include "io/memory_budget.hpp"

namespace lastcall::http_client {

/// Buffers and decompresses the part of a response body that the caller has not taken yet, within a size limit and the
/// memory budget. It performs no I/O. Its functions throw `std::runtime_error` with the cause of a failure.
class response_body {
 public:
  /// `budget` must outlive this object.
  response_body(std::size_t max_bytes, memory_budget& budget) noexcept
      : max_bytes_{max_bytes}, budget_{&budget}, charge_{budget} {}

  /// Returns the buffer to which received bytes are appended. Call `process_input` after that.
  [[nodiscard]] std::string& get_input_buffer() noexcept { return input_; }
  /// Treats all input as gzip, including the bytes that are already in the buffer.
  void enable_gzip() { decoder_.emplace(); }
  /// Checks and allocates the memory for an uncompressed body of `length` bytes.
  void reserve(std::uint64_t length);
  /// Decodes a bounded part of the input, and enforces the limits.
  void process_input();
  /// Returns true if `process_input` must be called again before more bytes are received.
  [[nodiscard]] bool has_pending_input() const noexcept {
    return decoder_ && (!input_.empty() || decoder_->has_pending_output());
  }
  /// Verifies that the input does not end within a gzip member.
  void finish_input() const;

  [[nodiscard]] bool has_output() const noexcept { return !(decoder_ ? decoded_ : input_).empty(); }
  /// Removes and returns the output, which is then no longer charged to the budget.
  [[nodiscard]] std::string take_output() noexcept;

 private:
  void check_size(std::uint64_t size) const;
  void charge_memory(std::size_t size);

  std::size_t max_bytes_;
  memory_budget* budget_;
  memory_charge charge_;
  std::string input_;
  std::string decoded_;
  std::optional<http::gzip_decoder> decoder_;
  bool has_decoded_input_ = false;
};

}  // namespace lastcall::http_client
