#include <utility>

#include <lastcall/service/client.hpp>

#include "client/call/call.hpp"
#include "service/client/client_state.hpp"

namespace lastcall {
namespace {

using body_source = std::move_only_function<task<call_body::chunk>()>;

/// Returns the source of a streamed body as a coroutine, or an empty function for a buffered body.
body_source take_body_source(call_body& body) {
  if (!body.blocking_source) return std::move(body.source);
  return [read_chunk = std::move(body.blocking_source)] mutable {
    return offload([&read_chunk] { return read_chunk(); });
  };
}

task<client_response> run_buffered_call(const detail::client_state& state, http_client::outgoing_request outgoing,
                                        body_source source) {
  http_client::call current{state.get_current_loop_client(), std::move(outgoing), http_client::response_mode::buffered};
  if (source) co_await current.send_body(std::move(source));
  co_await current.receive_response();
  co_return current.take_response();
}

task<client_stream> run_streamed_call(const detail::client_state& state, http_client::outgoing_request outgoing,
                                      body_source source) {
  const auto current = http_client::call::make_shared_call(state.get_current_loop_client(), std::move(outgoing),
                                                           http_client::response_mode::streamed);
  if (source) co_await current->send_body(std::move(source));
  co_await current->receive_response();
  co_return client_stream{current->take_head(), current};
}

}  // namespace

client::client(service& app, std::string_view base_url, client_options options)
    : state_{detail::client_state::add_to_service(app, base_url, std::move(options))} {}

task<client_response> client::send_call(const detail::call_arguments& arguments) const {
  auto outgoing = state_->make_request(arguments);
  return run_buffered_call(*state_, std::move(outgoing), take_body_source(arguments.body));
}

task<client_stream> client::open_call(const detail::call_arguments& arguments) const {
  auto outgoing = state_->make_request(arguments);
  return run_streamed_call(*state_, std::move(outgoing), take_body_source(arguments.body));
}

}  // namespace lastcall
