#pragma once

#include <chrono>
#include <string>
#include <vector>

#include <lastcall/core/time.hpp>

namespace lastcall::proxy {

struct proxy_settings {
  /// `HOLD_MS`: how long a request waits for a connection to the app before it is rejected with 503.
  duration hold = std::chrono::seconds{10};
  /// `STOP_DELAY`: the time from the end of an app's last request to its stop signal.
  duration stop_delay{};
  /// `TRUST_FORWARDED`: the forwarding headers of incoming requests are passed to the app.
  bool trust_forwarded = false;
  /// `--subscription-path`: event streams on these paths are subscriptions. A trailing `*` matches any suffix.
  std::vector<std::string> subscription_paths;
  /// `--buffer-requests`: each request body is read completely, and then sent to the app with a `Content-Length`.
  bool buffer_requests = false;
  /// `--sticky`: all requests of a client go to one worker.
  bool sticky = false;
  /// `--compress`: responses are compressed for the clients that accept it.
  bool compress = false;
  /// `--stream-drain-timeout`: how long WebSockets and subscriptions stay on a retired backend before they are closed.
  duration stream_drain_timeout{};
};

}  // namespace lastcall::proxy
