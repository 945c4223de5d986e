#pragma once

#include <string>

namespace lastcall {

/// A server-sent event.
struct event {
  std::string data{};
  std::string id{};    ///< A client that reconnects sends the last id that it received in `Last-Event-ID`.
  std::string type{};  ///< If it is empty, the client uses the default type, "message".
};

/// Returns `source` in the `text/event-stream` format. A line break in `data` arrives as a line feed, and cannot end
/// the event. Throws `std::invalid_argument` if `id` or `type` contains a control character.
std::string to_text(const event& source);

}  // namespace lastcall
