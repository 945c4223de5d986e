#pragma once

#include <stdexcept>

namespace lastcall {

/// A read or write of a stream throws this if the client has disconnected or the request has been cancelled.
class stream_closed : public std::runtime_error {
 public:
  stream_closed() : std::runtime_error{"the stream is closed"} {}
};

}  // namespace lastcall
