#include "client/probe.hpp"

#include <algorithm>
#include <array>
#include <string_view>

#include "client/blocking_request.hpp"
#include "http/message/syntax.hpp"

namespace lastcall::http_client {
namespace {

request_message make_probe_request(const probe_target& target) {
  request_message message{.target = target.path, .default_host = target.authority};
  for (const std::string_view line : target.headers) {
    const std::size_t colon = line.find(':');
    message.headers.emplace_back(line.substr(0, colon), http::trim_whitespace(line.substr(colon + 1)));
  }
  if (!message.has_header("User-Agent")) message.headers.emplace_back("User-Agent", "lastcall-probe");
  return message;
}

bool indicates_rate_limit(const response& head) {
  constexpr std::array quota_headers{"RateLimit", "RateLimit-Limit", "X-RateLimit-Limit"};
  return head.status() == 429 ||
         std::ranges::any_of(quota_headers, [&head](const char* name) { return head.header(name).has_value(); });
}

}  // namespace

probe_response send_probe(const probe_target& target, time_point deadline, int cancel_descriptor) {
  // The body is read to its end, because a server counts an unread response as lost.
  const auto [head, body_size] = send_request(make_probe_request(target), {.address = target.address,
                                                                           .deadline = deadline,
                                                                           .cancel_descriptor = cancel_descriptor,
                                                                           .uses_tls = target.uses_tls,
                                                                           .discards_body = true});
  return {.status = head.status(),
          .content_type = std::string{head.header("Content-Type").value_or("")},
          .body_size = body_size,
          .is_rate_limited = indicates_rate_limit(head)};
}

}  // namespace lastcall::http_client
