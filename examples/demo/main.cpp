// The reference service. It has slow requests, large bodies and background jobs for a stop to interrupt.

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <string>
#include <thread>

#include <lastcall/lastcall.hpp>

#include "chain.hpp"
#include "journal.hpp"
#include "page.hpp"

namespace lc = lastcall;
using std::chrono::milliseconds;

namespace {

constexpr std::int64_t max_delay_ms = 30'000;
constexpr std::size_t max_response_bytes = std::size_t{128} << 20U;

struct result_body {
  bool ok = true;
};

struct greeting {
  std::string_view message;
};

/// Adds GET /download and POST /upload, which stream bodies of any size in constant memory.
void add_large_bodies(lc::service& app) {
  app.get("/download", [](lc::request& request) {
    const auto size = request.query<std::uint64_t>("n");
    const auto produce = [size](lc::writer& out) -> lc::task<> {
      constexpr std::uint64_t chunk_size = 256 << 10U;
      for (std::uint64_t sent = 0; sent < size; sent += chunk_size)
        co_await out.write(std::string(std::min(chunk_size, size - sent), 'x'));
    };
    return lc::stream("application/octet-stream", produce, size);
  });
  const auto count = [](lc::request&, lc::upload& body) -> lc::task<lc::response> {
    std::uint64_t size = 0;
    while (const auto chunk = co_await body.read()) size += chunk->size();
    co_return lc::json(size);
  };
  app.post("/upload", count, {.max_body_bytes = std::size_t{16} << 30U});
}

/// Adds POST /news, which publishes its body to every subscriber of GET /news.
void add_news(lc::service& app) {
  const lc::topic news;
  app.subscription("/news", [news](lc::request&, lc::subscriber& client) { return client.follow(news); });
  app.post("/news", [news](lc::request& request) {
    news.publish({.data = std::move(request.body())});
    return lc::json(news.subscribers());
  });
}

}  // namespace

int main(int argc, char** argv) {
  lc::service app{"lastcall-demo", argc, argv};
  const auto default_delay = app.setting("DELAY_MS", milliseconds{0}, "Delay of a request that has no delay parameter");
  const auto journal_path =
      app.setting("JOURNAL", "", "File that records orders, jobs, and its own opening and closing");
  const bool has_fault_routes = app.setting("FAULTS", false, "Add /fault/status, and /fault/spin, which never returns");
  const int fault_status = app.setting("FAULT_STATUS", 200, "Status of /fault/status, to simulate a bad release");

  const auto log =
      app.resource("journal", [=] { return journal{journal_path}; }, [](journal& open) { open.append("closed"); });
  const auto get_delay = [=](const lc::request& request) {
    return milliseconds{std::clamp<std::int64_t>(request.query("delay", default_delay.count()), 0, max_delay_ms)};
  };

  app.get("/work", [=](lc::request& request) -> lc::task<lc::response> {
    if (const auto delay = get_delay(request); delay.count() > 0) co_await lc::sleep(delay);
    co_return lc::json(result_body{});
  });
  app.post("/orders", [=](lc::request& request) -> lc::task<lc::response> {
    co_await lc::sleep(get_delay(request));
    co_await lc::offload([&] { log->append("order"); });
    co_return lc::json(result_body{});
  });
  app.post("/jobs", [=, &app](lc::request& request) {
    app.spawn("job", [log, delay = get_delay(request)] -> lc::task<> {
      co_await lc::sleep(delay);
      co_await lc::offload([&] { log->append("job"); });
    });
    return lc::json(result_body{}, 202);
  });

  app.subscription("/events", [](lc::request&, lc::subscriber& client) -> lc::task<> {
    for (auto tick = lc::from_text<std::uint32_t>::parse(client.last_event_id()).value_or(0) + 1;; ++tick) {
      co_await client.send({.data = std::format("tick {}", tick), .id = std::to_string(tick)});
      co_await lc::sleep(milliseconds{100});
    }
  });
  app.websocket("/ws",
                [](lc::request&, lc::websocket& socket) -> lc::task<> {
                  while (auto message = co_await socket.receive()) socket.send(std::move(*message));
                },
                {.max_message_bytes = std::size_t{16} << 20U});

  add_large_bodies(app);
  add_news(app);
  add_call_chain(app, log);
  app.get("/", [](lc::request&) { return lc::html({std::from_range, page_html}); });
  app.get("/page.js",
          [](lc::request&) { return lc::response{200, {std::from_range, page_script}, "text/javascript"}; });
  app.post("/echo", [](lc::request& request) { return lc::bytes(std::move(request.body())); });
  app.get("/bytes", [](lc::request& request) {
    const auto count = request.query<std::size_t>("n");
    if (count > max_response_bytes)
      return lc::error(400, std::format("query parameter \"n\" must be at most {}", max_response_bytes));
    return lc::bytes(std::string(count, 'x'));
  });
  app.get("/pid", [](lc::request&) { return lc::text(std::to_string(::getpid())); });
  app.get("/plaintext", [](lc::request&) { return lc::text("Hello, World!"); });
  app.get("/json", [](lc::request&) { return lc::json(greeting{"Hello, World!"}); });

  if (has_fault_routes) {
    app.get("/fault/status", [=](lc::request&) { return lc::json(result_body{fault_status < 400}, fault_status); });
    app.get("/fault/spin", [](lc::request&) -> lc::response {
      while (true) std::this_thread::yield();
    });
  }
  return app.run();
}
