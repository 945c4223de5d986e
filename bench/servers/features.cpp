// The benchmark routes that the demo lacks. Those that respond with "Hello, World!" can be compared with the floor.

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>
#include <string>
#include <vector>

#include <lastcall/lastcall.hpp>

namespace lc = lastcall;

namespace {

constexpr int route_count = 1000;

struct item {
  std::int64_t id = 0;
  std::string name;
  double price = 0;
  bool stocked = false;
  std::vector<std::string> tags;
};

struct time_series {
  std::vector<std::int64_t> times;
  std::vector<double> values;
};

struct postal_address {
  std::string street;
  std::string city;
};

struct customer_record {
  std::string email;
  postal_address address;
};

struct order_line {
  item product;
  int quantity = 0;
};

struct order {
  std::int64_t id = 0;
  customer_record customer;
  std::vector<order_line> lines;
  std::map<std::string, std::string> labels;
};

struct greeting {
  std::string message;
};

struct caller {
  std::string_view user_agent;
};

lc::response respond_plaintext(lc::request& /*request*/) {
  return lc::text("Hello, World!");
}

/// Adds GET /call, which parses the JSON of UPSTREAM_URL and responds with it, and GET /bytes, which relays a body.
void add_upstream_calls(lc::service& app) {
  const std::string url = app.setting("UPSTREAM_URL", "", "The server that GET /call and GET /bytes call");
  if (url.empty()) return;
  const lc::client upstream{app, url};
  app.get("/call", [upstream](lc::request& request) -> lc::task<lc::response> {
    const auto reply = co_await upstream.get(request, "/json");
    co_return lc::json(reply.json<greeting>());
  });
  app.get("/bytes", [upstream](lc::request& request) -> lc::task<lc::response> {
    auto reply = co_await upstream.get(request, request.target());
    co_return lc::bytes(std::move(reply.body()));
  });
}

/// Adds two routes that do the same work, with declared and with hand-written parameters.
void add_item_routes(lc::service& app) {
  app.post("/typed/{id}", [](lc::path<std::int64_t, "id"> id, lc::query<bool, "stocked"> stocked, lc::body<item> body) {
    body->id = *id;
    body->stocked = *stocked;
    return std::move(*body);
  });
  app.post("/plain/{id}", [](lc::request& request) {
    auto body = request.json<item>();
    body.id = request.param<std::int64_t>("id");
    body.stocked = request.query<bool>("stocked");
    return lc::json(body);
  });
}

/// Adds the routes that read a body into structs and respond with them as JSON, and one that parses a multipart body.
void add_parsing_routes(lc::service& app) {
  app.post("/items", [](lc::request& request) { return lc::json(request.json<std::vector<item>>()); });
  app.post("/series", [](lc::request& request) { return lc::json(request.json<std::vector<time_series>>()); });
  app.post("/orders", [](lc::request& request) { return lc::json(request.json<std::vector<order>>()); });
  app.post("/form", [](lc::request& request) { return lc::json(request.form<item>()); });
  app.post("/multipart", [](lc::request& request, lc::upload body) -> lc::task<lc::response> {
    const lc::multipart form{request, body};
    std::vector<std::size_t> part_sizes;
    while (co_await form.next_part()) {
      part_sizes.push_back(0);
      while (const auto chunk = co_await form.read()) part_sizes.back() += chunk->size();
    }
    co_return lc::json(part_sizes);
  });
}

/// Adds GET /plaintext, and routes that give the same response from each other kind of handler.
void add_handler_kinds(lc::service& app) {
  app.get("/plaintext", respond_plaintext);
  app.get("/blocking", lc::blocking(respond_plaintext));
  app.get("/coroutine", [](lc::request& request) -> lc::task<lc::response> { co_return respond_plaintext(request); });
  for (const int delay_ms : {0, 1}) {
    app.get("/sleep/" + std::to_string(delay_ms), [delay_ms](lc::request& request) -> lc::task<lc::response> {
      co_await lc::sleep(std::chrono::milliseconds{delay_ms});
      co_return respond_plaintext(request);
    });
  }
}

/// Adds GET /chunks, which streams `n` bytes with no declared length.
void add_chunked_stream(lc::service& app) {
  app.get("/chunks", [](lc::request& request) {
    return lc::stream("text/plain", [size = request.query<std::size_t>("n")](lc::writer out) -> lc::task<> {
      constexpr std::size_t chunk_size = 16 << 10U;
      for (std::size_t sent = 0; sent < size; sent += chunk_size)
        co_await out.write(std::string(std::min(chunk_size, size - sent), 'x'));
    });
  });
}

/// Serves each directory of DOCUMENT_ROOT under its own name: /files with `lc::file`, /static with
/// `lc::static_directory`, and /compressed from memory with `lc::compress`.
void add_documents(lc::service& app) {
  const std::filesystem::path root = app.setting("DOCUMENT_ROOT", "", "The directory of the files to serve");
  if (root.empty()) return;
  app.get("/files/{name...}", [directory = root / "files"](lc::request& request) {
    return lc::file(request, directory, request.param("name"));
  });
  app.mount("/static", lc::static_directory{root / "static"});

  auto group = app.group("/compressed");
  group.use(lc::compress({.gzip_level = 6, .brotli_level = 4, .zstd_level = 3}));
  for (const auto& entry : std::filesystem::directory_iterator{root / "compressed"}) {
    std::ostringstream document;
    document << std::ifstream{entry.path()}.rdbuf();
    group.get("/" + entry.path().filename().string(),
              [content = document.str()](lc::request&) { return lc::response{200, content, "application/json"}; });
  }
}

}  // namespace

int main(int argc, char** argv) {
  lc::service app{"features", argc, argv, {.limits = {.max_body_bytes = std::size_t{128} << 20U}}};
  add_handler_kinds(app);

  auto middleware_group = app.group("/middleware");
  middleware_group.use([](lc::request& request) -> std::optional<lc::response> {
    if (request.header("X-Banned")) return lc::error(403, "banned");
    return std::nullopt;
  });
  middleware_group.use([](lc::request& request) { request.set(caller{request.header("User-Agent").value_or("")}); });
  middleware_group.use([](lc::request&, lc::response& response) { response.set_header("Cache-Control", "no-store"); });
  middleware_group.get("/plain", respond_plaintext);
  auto around_group = middleware_group.group("/around");
  around_group.use([](lc::request&, lc::next next) { return next(); });
  around_group.get("/", respond_plaintext);

  for (int index = 0; index < route_count; ++index) {
    app.get("/api/kind" + std::to_string(index) + "/{id}/parts/{name}", [](lc::request& request) {
      return request.param<int>("id") > 0 && !request.param("name").empty() ? respond_plaintext(request)
                                                                            : lc::response{404};
    });
  }

  app.post("/echo", [](lc::request& request) { return lc::bytes(std::move(request.body())); });
  add_parsing_routes(app);
  add_chunked_stream(app);
  add_upstream_calls(app);
  add_item_routes(app);
  add_documents(app);
  return app.run();
}
