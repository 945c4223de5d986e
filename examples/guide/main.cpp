// The samples of docs/guide.md, as one service that runs.

#include <map>
#include <mutex>
#include <print>

#include <lastcall/lastcall.hpp>
#include <lastcall/middleware/compress.hpp>

namespace lc = lastcall;
using namespace std::chrono_literals;

namespace {

struct note {
  std::string title;
  std::optional<int> stars;
};

struct user {
  std::string name;
};

struct problem {
  int status = 0;
  std::string title;
  std::vector<lc::field_error> errors;
  std::string request_id;
};

/// An in-memory substitute for a database.
class note_store {
 public:
  void put(int id, note value) {
    const std::scoped_lock lock{mutex_};
    notes_[id] = std::move(value);
  }

  note find(int id) const {
    const std::scoped_lock lock{mutex_};
    if (!notes_.contains(id)) throw lc::http_error{404, "no such note"};
    return notes_.at(id);
  }

  std::size_t size() const {
    const std::scoped_lock lock{mutex_};
    return notes_.size();
  }

 private:
  mutable std::mutex mutex_;
  std::map<int, note> notes_;
};

lc::task<> charge_card() {
  co_await lc::sleep(1s);
}

lc::task<> refund() {
  co_await lc::sleep(10ms);
}

lc::task<std::string> receive_message() {
  co_await lc::sleep(1min);
  co_return "tick";
}

void add_handlers(lc::service& app, const lc::resource<note_store>& db) {
  app.put("/notes/{id}", [db](lc::request& request) {
    db->put(request.param<int>("id"), request.json<note>());
    return lc::response{204};
  });

  app.get("/notes/{id}", [db](lc::request& request) -> lc::task<lc::response> {
    co_await lc::sleep(request.query("wait", 0ms));
    co_return lc::json(db->find(request.param<int>("id")));
  });

  auto engine = app.group("/engine", {.timeout = 30s, .blocking = {.threads = 2, .queue = 16}});
  engine.get("/sum", lc::blocking([](lc::request& request, const std::stop_token& stop) {
               std::uint64_t sum = 0;
               for (auto term = request.query<std::uint32_t>("to"); term > 0 && !stop.stop_requested(); --term)
                 sum += term;
               return lc::json(sum);
             }));

  const auto searches = app.counter("searches_total", "Searches made", {{"index", "notes"}});
  app.get("/search", [searches, log = app.log()](lc::request& request) {
    searches.add();
    log.info("searched", {{"id", request.id()}, {"query_length", request.query("for").size()}});
    return lc::json(std::vector<note>{});
  });

  app.post("/orders", [](lc::request&) -> lc::task<lc::response> {
    try {
      co_await charge_card();
      co_return lc::response{201};
    } catch (const std::exception& error) {
      std::println(stderr, "not charged: {}", error.what());
    }
    co_await lc::shield(refund());
    co_return lc::error(500, "the order was undone");
  });
}

void add_middleware(lc::service& app) {
  const auto token = app.setting("API_TOKEN", "", "Bearer token for /private");

  auto secret = app.group("/private", {.drain = lc::drain::reject});
  secret.use([token](lc::request& request) -> std::optional<lc::response> {
    if (token.empty() || request.header("Authorization") != "Bearer " + token) return lc::error(401, "no valid token");
    request.set(user{"owner"});
    request.add_log_field("user", "owner");
    return std::nullopt;
  });
  secret.get("/me", [](lc::request& request) { return lc::json(request.get<user>()); });

  app.use([](lc::request&, lc::response& response) { response.set_header("Cache-Control", "no-store"); });

  secret.use([](lc::request&, lc::next next) -> lc::task<lc::response> {
    const auto start_time = lc::clock::now();
    auto response = co_await next();
    co_return std::move(response).set_header("X-Took", lc::to_text(lc::clock::now() - start_time));
  });
}

void add_error_handler(lc::service& app) {
  app.on_error([](lc::request& request, const lc::error_info& error) {
    return lc::json(problem{error.status, error.message, error.fields, request.id()}, error.status)
        .set_header("Content-Type", "application/problem+json");
  });
}

void add_tasks(lc::service& app, const lc::resource<note_store>& db) {
  app.every(1min, "count", [db] { std::println("{} notes", db->size()); });

  app.worker("consumer", [](std::stop_token stop) -> lc::task<> {
    while (auto message = co_await lc::until(stop, receive_message())) std::println("{}", *message);
  });
}

}  // namespace

int main(int argc, char** argv) {
  lc::service app{"guide", argc, argv, {.grace = 20s}};

  auto db = app.resource("db", [] { return note_store{}; });
  app.ready_when("capacity", [db] { return db->size() < 1'000'000; });
  app.on_shutdown("summary", [db] { std::println("{} notes at shutdown", db->size()); });

  app.use(lc::compress());

  add_handlers(app, db);
  add_error_handler(app);
  add_middleware(app);
  add_tasks(app, db);
  return app.run();
}
