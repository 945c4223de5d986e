#include "client/call/response_body.hpp"

#include <format>
#include <stdexcept>
#include <string_view>
#include <utility>

namespace lastcall::http_client {

void response_body::check_size(std::uint64_t size) const {
  if (size > max_bytes_) {
    throw std::runtime_error{std::format("the response body exceeds max_response_bytes={}", max_bytes_)};
  }
}

// The handler has already run, so its call may use the range up to the hard limit, at which no request is admitted.
void response_body::charge_memory(std::size_t size) {
  if (!budget_->fits_hard_limit(size, charge_.get_bytes())) {
    throw std::runtime_error{
        std::format("the response body does not fit in max_buffered_bytes={}", budget_->get_limit())};
  }
  charge_.set_size(size);
}

void response_body::reserve(std::uint64_t length) {
  check_size(length);
  charge_memory(length);
  input_.reserve(length);
}

void response_body::process_input() {
  if (has_pending_input()) {
    constexpr std::size_t max_bytes_per_step = std::size_t{128} << 10U;
    std::string_view remaining = input_;
    has_decoded_input_ = true;
    decoder_->decode(remaining, decoded_, max_bytes_per_step);
    input_.erase(0, input_.size() - remaining.size());
  }
  check_size((decoder_ ? decoded_ : input_).size());
  charge_memory(input_.capacity() + decoded_.capacity());
}

void response_body::finish_input() const {
  if (has_decoded_input_ && !decoder_->is_complete()) throw http::invalid_gzip{"the gzip data is truncated"};
}

std::string response_body::take_output() noexcept {
  std::string output = std::exchange(decoder_ ? decoded_ : input_, {});
  charge_.set_size(input_.capacity());
  return output;
}

}  // namespace lastcall::http_client
