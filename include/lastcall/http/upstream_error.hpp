#pragma once

#include <stdexcept>
#include <string>

namespace lastcall {

/// The HTTP client throws this if a call fails or its response is unusable. If it escapes from a handler, the response
/// is 502, and the message is logged but not sent.
class upstream_error : public std::runtime_error {
 public:
  explicit upstream_error(const std::string& message, bool may_have_run = true)
      : std::runtime_error{message}, may_have_run_{may_have_run} {}

  /// Returns false if the server provably never received the request, so that sending it again is safe.
  [[nodiscard]] bool may_have_run() const noexcept { return may_have_run_; }

 private:
  bool may_have_run_;
};

}  // namespace lastcall
