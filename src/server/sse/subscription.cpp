#include "server/sse/subscription.hpp"

#include <functional>
#include <memory>
#include <string>
#include <utility>

#include <lastcall/server/routes.hpp>

#include "http/sse/event_history.hpp"
#include "http/sse/retry_field.hpp"
#include "io/event_loop.hpp"
#include "io/memory_budget.hpp"
#include "io/timer.hpp"
#include "server/request/exchange.hpp"
#include "server/request/producer.hpp"

namespace lastcall {
namespace {

/// The response has `Connection: close`, so that the client reconnects on a new connection, and so to a new instance.
response make_subscription_response(std::string body) {
  return response{200, std::move(body), "text/event-stream"}
      .set_header("Cache-Control", "no-cache")
      .set_header("X-Accel-Buffering", "no")
      .set_header("Connection", "close");
}

}  // namespace

response make_reconnect_response() {
  return make_subscription_response(http::format_retry_field(subscription_options{}.retry));
}

subscriber::subscriber(std::shared_ptr<byte_pipe> pipe, std::string last_event_id_header,
                       std::size_t max_buffered_bytes)
    : pipe_{std::move(pipe)},
      last_event_id_header_{std::move(last_event_id_header)},
      last_event_id_{http::strip_event_cursor(last_event_id_header_)},
      max_buffered_bytes_{max_buffered_bytes} {}

task<> subscriber::send(const event& outgoing) const {
  return pipe_->write(to_text(outgoing));
}

void routes::subscription(std::string_view pattern, std::function<task<>(request&, subscriber&)> handler,
                          const subscription_options& options) {
  if (options.heartbeat <= duration::zero()) {
    return report_error("subscription_options::heartbeat must be greater than zero");
  }
  const auto run_handler = [options, user_handler = std::move(handler)](
                               exchange& incoming, const std::shared_ptr<byte_pipe>& pipe) -> task<> {
    incoming.on_graceful_close([&incoming, pipe, retry = options.retry] {
      pipe->finish(http::format_retry_field(retry));
      incoming.cancel(cancel_reason::last_call);
    });
    timer heartbeat_timer;
    heartbeat_timer.repeat(incoming.get_loop().get_io_context(), options.heartbeat, [pipe] {
      if (pipe->size() == 0) pipe->push(":\n\n");
    });
    subscriber client{pipe, std::string{incoming.header("Last-Event-ID").value_or("")},
                      incoming.get_memory_budget().get_limit() / 2};
    pipe->mark_started();
    co_await user_handler(incoming, client);
  };
  const auto open_stream = [run_handler](request&) {
    return attach_producer(make_subscription_response(""), {.run = std::cref(run_handler)});
  };
  add_route("GET", pattern, {.plain = open_stream, .kind = detail::route_kind::subscription},
            {.cancel_on_leave = true});
}

}  // namespace lastcall
