// The samples of docs/streams.md, as one service that runs.

#include <format>
#include <ranges>

#include <lastcall/lastcall.hpp>

namespace lc = lastcall;
using namespace std::chrono_literals;

int main(int argc, char** argv) {
  lc::service app{"streams", argc, argv};

  app.get("/count", [](lc::request& request) {
    return lc::stream("text/plain", [last = request.query("to", 3)](lc::writer out) -> lc::task<> {
      for (int number = 1; number <= last; ++number) co_await out.write(std::format("{}\n", number));
    });
  });

  app.post("/words", lc::blocking([](lc::request& request) {
             return lc::event_stream([&request](lc::blocking_writer out) {
               for (auto word : std::views::split(request.body(), ' ')) out.write({.data = {std::from_range, word}});
             });
           }));

  app.get("/files/{name...}", [](lc::request& request) { return lc::file(request, "public", request.param("name")); });

  const auto measure = [](lc::request&, lc::upload body) -> lc::task<lc::response> {
    std::size_t size = 0;
    while (auto chunk = co_await body.read()) size += chunk->size();
    co_return lc::json(size);
  };
  app.post("/measure", measure, {.max_body_bytes = 4'000'000'000});

  const lc::topic prices{100};
  app.subscription("/prices", [prices](lc::request&, lc::subscriber& client) { return client.follow(prices); });
  app.every(1s, "quote", [prices, id = 0] mutable { prices.publish({.data = "42", .id = std::to_string(++id)}); });

  app.websocket("/echo", [](lc::request&, lc::websocket& socket) -> lc::task<> {
    while (auto message = co_await socket.receive()) socket.send(std::move(*message));
    socket.send("back soon");
  });

  return app.run();
}
