#pragma once

#include <stdexcept>

namespace lastcall {

/// `within` and the HTTP client throw this when their timeout expires. If it escapes from a handler, the response is
/// 504, and the message is logged but not sent.
class timeout_error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace lastcall
