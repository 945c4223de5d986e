#include "handlers.hpp"

#include <boost/asio/post.hpp>
#include <boost/asio/use_awaitable.hpp>

#include <lastcall/server/upload.hpp>

namespace lastcall::fuzz {
namespace {

struct note {
  std::string title;
  std::optional<std::vector<int>> stars;
};

struct call_index {
  std::size_t value = 0;
};

handler_call& record_call(handler_state& state, request& incoming, const std::string& body) {
  std::string dump = "> " + std::string{incoming.method()} + ' ' + std::string{incoming.target()} + '\n';
  for (const auto fields : {incoming.headers(), incoming.trailers()}) {
    for (const header_field& field : fields) dump.append(field.name).append(": ").append(field.value) += '\n';
    dump += '\n';
  }
  dump += body;
  incoming.set(call_index{state.result.calls.size()});
  return state.result.calls.emplace_back(
      handler_call{.method = std::string{incoming.method()},
                   .stream_id = std::string{incoming.header("X-Stream").value_or("")},
                   .request_body = body,
                   .request_dump = dump,
                   .response_body = dump});
}

task<> yield_to_loop() {
  co_await asio::post(co_await asio::this_coro::executor, asio::use_awaitable);
}

void add_buffered_routes(routes& app, handler_state& state) {
  const auto plain = [&state](request& incoming) {
    return bytes(record_call(state, incoming, incoming.body()).response_body);
  };
  const auto yielding = [plain](request& incoming) -> task<response> {
    co_await yield_to_loop();
    co_return plain(incoming);
  };
  app.route("*", "/plain", plain);
  app.route("*", "/reject", plain, {.drain = drain::reject});
  app.route("*", "/coroutine", yielding);
  app.route("*", "/cancel", yielding, {.drain = drain::cancel});
  app.get("/large", [&state](request& incoming) {
    return bytes(record_call(state, incoming, incoming.body()).response_body.append(20'000, 'x'));
  });
  app.get("/throw", [](request&) -> response { throw std::runtime_error{"injected failure"}; });
  app.put("/notes/{id}", [](request& incoming) {
    return json(incoming.json<note>(), incoming.param<int>("id") == incoming.query("id", 0) ? 200 : 201);
  });

  // Middleware records the call, because it runs on the event loop and the blocking handler does not.
  auto pooled = app.group("/blocking");
  pooled.use([&state](request& incoming) {
    state.has_pool_job = true;
    incoming.body() = record_call(state, incoming, incoming.body()).response_body;
  });
  pooled.route("*", "", blocking([](request& incoming) { return bytes(std::move(incoming.body())); }));
}

void add_streaming_routes(routes& app, handler_state& state) {
  app.route("*", "/upload", [&state](request& incoming, upload& body_reader) -> task<response> {
    std::string body;
    while (const auto chunk = co_await body_reader.read()) body += *chunk;
    co_return bytes(record_call(state, incoming, body).response_body);
  });
  app.route("*", "/unread", [&state](request&, upload&) -> task<response> {
    state.result.depends_on_timing = true;
    co_return response{204};
  });
  app.route("*", "/stream/{mode...}", [&state](request& incoming) {
    handler_call& call = record_call(state, incoming, incoming.body());
    call.is_finite = incoming.param("mode") != "broken";
    const auto produce = [call](writer& out) -> task<> {
      co_await out.write(call.response_body.substr(0, 2));
      co_await yield_to_loop();
      co_await out.write(call.response_body.substr(2));
      if (!call.is_finite) throw std::runtime_error{"injected failure"};
    };
    state.result.depends_on_timing = state.result.depends_on_timing || !call.is_finite;
    return stream("text/plain", produce,
                  incoming.param("mode") == "sized" ? std::optional{call.response_body.size()} : std::nullopt);
  });
  app.subscription("/events", [&state](request& incoming, subscriber& follower) {
    handler_call& call = record_call(state, incoming, incoming.body());
    call.response_body.clear();
    call.is_finite = false;
    return follower.follow(topic{});
  });
  const auto echo = [&state](request& incoming, websocket& socket) -> task<> {
    record_call(state, incoming, incoming.body()).is_finite = false;
    while (auto received = co_await socket.receive()) {
      state.result.calls.back().request_dump += (received->binary ? "\nbinary " : "\ntext ") + received->data;
      socket.send(std::move(*received));
    }
  };
  app.websocket("/ws", echo, {.subprotocols = {"chat"}, .max_message_bytes = 200, .heartbeat = std::chrono::hours{1}});
}

}  // namespace

void add_handlers(routes& app, handler_state& state) {
  app.use([](request& incoming, response& outgoing) {
    if (const auto* index = incoming.find<call_index>()) outgoing.set_header("X-Call", std::to_string(index->value));
  });
  add_buffered_routes(app, state);
  add_streaming_routes(app, state);
}

}  // namespace lastcall::fuzz
