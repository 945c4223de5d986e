#pragma once

#include <string>

namespace lastcall {

/// A complete WebSocket message.
struct message {
  std::string data{};
  bool binary = false;  ///< If false, `data` is UTF-8 text.
};

}  // namespace lastcall
