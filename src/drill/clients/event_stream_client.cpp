#include "drill/clients/event_stream_client.hpp"

#include <algorithm>
#include <utility>

namespace lastcall::drill {
namespace {

constexpr std::string_view event_stream_type = "text/event-stream";

request_message add_accept_header(request_message request) {
  request.headers.emplace_back("Accept", event_stream_type);
  return request;
}

}  // namespace

event_stream_client::event_stream_client(simulated_network& network, request_message request)
    : http1_client{network, add_accept_header(std::move(request))} {}

event_stream_client::parse_state event_stream_client::get_next_state(parse_state state, char character) noexcept {
  using enum parse_state;
  if (character == '\r') return state;
  if (character == '\n') return state == line_in_event ? line_start_in_event : between_events;
  if (state == between_events) return character == ':' ? comment_between_events : line_in_event;
  return state == line_start_in_event ? line_in_event : state;
}

void event_stream_client::handle_body(std::string_view chunk) {
  parse_state_ = std::ranges::fold_left(chunk, parse_state_, get_next_state);
}

std::optional<std::string> event_stream_client::get_body_error() const {
  const bool is_event_stream = get_response_head().header("Content-Type").value_or("").starts_with(event_stream_type);
  const bool is_in_event =
      parse_state_ == parse_state::line_in_event || parse_state_ == parse_state::line_start_in_event;
  if (is_event_stream && is_in_event) return std::string{end_reason::truncated_event};
  return std::nullopt;
}

}  // namespace lastcall::drill
