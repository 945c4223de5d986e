#include "client/call/call.hpp"

#include <algorithm>
#include <cassert>
#include <format>
#include <stdexcept>
#include <string_view>
#include <utility>

#include <boost/asio/post.hpp>

#include <lastcall/core/from_text.hpp>

namespace lastcall::http_client {
namespace {

constexpr std::size_t call_block_size = std::size_t{64} << 10U;

bool has_gzip_encoding(const header_list& headers) noexcept {
  const std::string_view coding = headers.find_value("Content-Encoding").value_or("");
  return equal_ignoring_case(coding, "gzip") || equal_ignoring_case(coding, "x-gzip");
}

}  // namespace

call::call(std::shared_ptr<loop_client> owner, outgoing_request outgoing, response_mode mode)
    : request_{std::move(outgoing)},
      active_{std::move(owner), request_.get_settings()},
      connector_{active_, request_},
      mode_{mode},
      body_{make_empty_body()} {}

std::shared_ptr<call> call::make_shared_call(std::shared_ptr<loop_client> owner, outgoing_request outgoing,
                                             response_mode mode) {
  const auto destroy_on_loop = [client = owner](call* released) {
    std::unique_ptr<call> owned{released};
    if (!client->is_on_current_loop()) client->get_mailbox().try_post([posted = std::move(owned)] {});
  };
  return {new call{std::move(owner), std::move(outgoing), mode}, destroy_on_loop};
}

// A stream is limited only in what it buffers, which exceeds one read only while the request body is being sent.
response_body call::make_empty_body() noexcept {
  const std::size_t min_limit = mode_ == response_mode::streamed ? call_block_size * 4 : 0;
  return {std::max(request_.get_settings().max_response_bytes, min_limit), *get_client().get_host().memory};
}

task<> call::receive_response() {
  const auto timeout = active_.start_timeout();
  bool may_reuse = true;
  while (!active_.is_finished()) {
    if (state_ == attempt_state::unsent) {
      if (!may_reuse || !connector_.try_reuse_connection()) co_await connector_.connect(may_reuse);
      send_head();
    } else if (state_ == attempt_state::unread) {
      if (!connector_.is_connection_reused()) {
        co_await connector_.wait_before_retry("the server closed the connection before it read the request");
      }
      may_reuse = false;  // The server is probably closing its other idle connections too.
      state_ = attempt_state::unsent;
    } else if (state_ == attempt_state::redirected) {
      follow_redirect();
    } else if (state_ == attempt_state::reading_body && mode_ == response_mode::streamed) {
      break;
    } else {
      co_await await_progress();
      transfer();
    }
  }
}

task<call::chunk> call::read_body() {
  if (!body_.has_output() && !active_.is_finished()) {
    const auto timeout = active_.start_timeout();
    send_buffered_body();  // The socket may have become writable while nothing was waiting.
    while (!body_.has_output() && !active_.is_finished()) {
      co_await await_progress();
      transfer();
    }
  }
  active_.throw_if_interrupted();
  co_return body_.has_output() ? chunk{body_.take_output()} : std::nullopt;
}

task<> call::await_progress() {
  if (!body_.has_pending_input()) return active_.get_connection().await_event();
  return asio::post(get_client().get_loop().get_io_context(), asio::use_awaitable);
}

void call::send_head() {
  connection& upstream = active_.get_connection();
  std::string& output = get_client().get_scratch_buffer();
  request_.write_head(output);
  const std::string_view first_block = request_.get_buffered_body().substr(0, call_block_size / 4);
  output += first_block;
  sent_body_bytes_ = first_block.size();
  state_ = attempt_state::awaiting_head;
  active_.set_may_have_run(true);
  active_.set_activity("waiting for the response");
  upstream.begin_request(output, request_.is_head_request());
  send_buffered_body();
}

// The body is copied in blocks, because a resend or a redirect needs the original.
void call::send_buffered_body() {
  if (request_.has_streamed_body()) return;
  connection& upstream = active_.get_connection();
  const std::string_view content = request_.get_buffered_body();
  while (sent_body_bytes_ < content.size() && !upstream.is_write_blocked() && accepts_more_body()) {
    const std::string_view block = content.substr(sent_body_bytes_, call_block_size);
    upstream.send(std::string{block});
    sent_body_bytes_ += block.size();
  }
  if (sent_body_bytes_ == content.size()) upstream.end_request();
}

bool call::accepts_more_body() const noexcept {
  if (state_ != attempt_state::reading_body) return state_ == attempt_state::awaiting_head;
  return head_.status() < 300 && !active_.is_finished();
}

void call::transfer() {
  active_.throw_if_interrupted();
  try {
    send_buffered_body();
    if (!body_.has_pending_input() && active_.get_connection().is_readable()) receive_input();
    if (state_ != attempt_state::reading_body) return;
    body_.process_input();
    if (body_.has_pending_input() || !active_.get_connection().is_response_complete()) return;
    body_.finish_input();
    active_.finish();
  } catch (const http::invalid_response& error) {
    active_.fail(error.get_cause());
  } catch (const std::runtime_error& error) {
    active_.fail(error.what());
  }
}

void call::receive_input() {
  connection& upstream = active_.get_connection();
  if (upstream.is_response_complete()) return;
  try {
    upstream.receive(body_.get_input_buffer(), call_block_size);
  } catch (const http::invalid_response&) {
    if (!upstream.is_request_unread(request_.get_body_length() != 0U)) throw;
    active_.set_may_have_run(was_redirected_);
    if (request_.has_streamed_body()) throw;
    state_ = attempt_state::unread;
    upstream.close();
    return active_.release_connection();
  }
  if (state_ == attempt_state::awaiting_head && upstream.get_framing().has_head) process_head();
}

void call::process_head() {
  connection& upstream = active_.get_connection();
  const response message = upstream.get_parser().take_head();
  head_.status_ = message.status();
  head_.headers_ = message.headers();
  if (head_.status_ == 101) throw http::invalid_response{"status 101 for a request with no upgrade"};
  if (request_.should_follow(head_.status_, head_.headers_)) {
    state_ = attempt_state::redirected;
    return active_.release_connection();
  }
  state_ = attempt_state::reading_body;
  active_.set_activity("reading the response body");
  const http::response_framing& framing = upstream.get_framing();
  if (request_.decodes_gzip() && has_gzip_encoding(head_.headers_)) {
    body_.enable_gzip();
    head_.headers_ = filter_headers(
        head_.headers_, [](std::string_view name) { return !equal_ignoring_case(name, "Content-Encoding"); });
  } else if (framing.length) {
    head_.headers_.append_field("Content-Length", std::to_string(*framing.length));
    if (mode_ == response_mode::buffered && !framing.done) body_.reserve(*framing.length);
  }
}

void call::follow_redirect() {
  try {
    request_.follow_redirect(head_.status_, head_.headers_);
  } catch (const std::invalid_argument& error) {
    active_.fail(std::format("cannot follow a redirect: {}", error.what()));
  }
  body_ = make_empty_body();
  was_redirected_ = true;
  state_ = attempt_state::unsent;
}

client_response_head call::take_head() {
  assert(state_ == attempt_state::reading_body);
  client_response_head head = std::move(head_);
  head.call_name_ = request_.get_settings().name;
  head.redirected_url_ = request_.format_redirected_url();
  return head;
}

client_response call::take_response() {
  assert(active_.is_finished());
  client_response result;
  static_cast<client_response_head&>(result) = take_head();
  result.body_ = body_.take_output();
  if (result.body_.capacity() >= memory_budget::min_charge) {
    const auto& budget = get_client().get_host().memory;
    result.memory_charge_ = std::make_shared<std::pair<std::shared_ptr<memory_budget>, memory_charge>>(
        budget, memory_charge{*budget, result.body_.capacity()});
  }
  return result;
}

}  // namespace lastcall::http_client
