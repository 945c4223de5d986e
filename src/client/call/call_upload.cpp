// The part of `call` that sends a streamed request body.

#include <format>
#include <stdexcept>
#include <utility>

#include "client/call/call.hpp"
#include "client/request_writer.hpp"

namespace lastcall::http_client {

task<> call::send_body(std::move_only_function<task<chunk>()> source) {
  co_await begin_body();
  for (bool expects_chunk = true; expects_chunk;) {
    auto timeout = active_.start_timeout();
    active_.set_activity("waiting for the source of the request body");
    auto result = co_await until(active_.get_interrupt_token(), source());
    active_.throw_if_interrupted();
    timeout.reset();
    expects_chunk = co_await write_body(std::move(result).value());
  }
}

// A streamed body cannot be sent twice, so it never risks an idle connection that the server may be closing.
task<> call::begin_body() {
  const auto timeout = active_.start_timeout();
  co_await connector_.connect(false);
  send_head();
}

task<bool> call::write_body(chunk data) {
  const auto timeout = active_.start_timeout();
  const bool is_last = !data;
  active_.set_activity("sending the request body");
  send_chunk(std::move(data));
  // Input is read meanwhile, because a server may respond early, and may stop reading until its response is read.
  do {
    if (active_.get_connection().is_write_blocked()) co_await await_progress();
    transfer();
  } while (accepts_more_body() && active_.get_connection().is_write_blocked());
  if (state_ == attempt_state::awaiting_head) active_.set_activity("waiting for the response");
  co_return !is_last && accepts_more_body();
}

void call::send_chunk(chunk data) {
  connection& upstream = active_.get_connection();
  const bool is_last = !data;
  std::string bytes = std::move(data).value_or("");
  sent_body_bytes_ += bytes.size();
  if (const auto length = request_.get_body_length(); !length) {
    std::string framed;
    request_writer writer{framed};
    writer.write_chunk(bytes);
    if (is_last) {
      writer.write_last_chunk();
      writer.end_fields();
    }
    bytes = std::move(framed);
  } else if (is_last ? sent_body_bytes_ != *length : sent_body_bytes_ > *length) {
    throw std::length_error{
        std::format("the request body has {} bytes, but content_length is {}", sent_body_bytes_, *length)};
  }
  upstream.send(std::move(bytes));
  if (is_last) upstream.end_request();
}

}  // namespace lastcall::http_client
