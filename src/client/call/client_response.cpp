#include <format>
#include <stdexcept>
#include <utility>

#include <lastcall/client/call_body.hpp>
#include <lastcall/client/client_response.hpp>

#include "client/call/call.hpp"

namespace lastcall {
namespace {

task<std::optional<std::string>> read_call_body(std::shared_ptr<http_client::call> source) {
  if (!source->get_client().is_on_current_loop()) {
    throw std::logic_error{"a client_stream must be read on the event loop that opened it"};
  }
  co_return co_await source->read_body();
}

}  // namespace

void call_body::set_content(response message) {
  if (message.is_streamed()) {
    throw std::invalid_argument{
        "a streamed response cannot be the body of a call; pass a function that returns chunks"};
  }
  content = std::move(message.body());
  content_type = message.header("Content-Type").value_or("");
}

void client_response_head::require_ok() const {
  if (!ok()) reject_response(std::format("the response has status {}", status_));
}

void client_response_head::reject_response(std::string_view cause) const {
  throw upstream_error{http_client::format_call_error(call_name_, cause)};
}

response client_response::to_response() const& {
  return make_response(body_);
}

response client_response::to_response() && {
  return make_response(std::move(body_));
}

response client_response::make_response(std::string content) const {
  if (status() > 599) require_ok();
  response result{status() == 503 ? 502 : status()};
  result.body() = std::move(content);
  for (const std::string_view name : {"Content-Type", "Content-Encoding"}) {
    if (const auto value = header(name)) result.set_header(name, *value);
  }
  return result;
}

task<std::optional<std::string>> client_stream::read() const {
  return read_call_body(call_);
}

}  // namespace lastcall
