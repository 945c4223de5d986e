// A JSON service on PostgreSQL. Anyone may read the notes, writing one takes a token, and a worker counts its words.

#include <lastcall/lastcall.hpp>

#include "jobs.hpp"
#include "pool.hpp"
#include "secrets.hpp"

using namespace std::chrono_literals;

namespace {

using database = lc::resource<std::unique_ptr<postgres::pool>>;

// The advisory lock serializes processes that start at the same moment.
constexpr postgres::statement schema = R"(
    select pg_advisory_xact_lock(hashtext('notes schema'));
    create table if not exists notes (
      id bigint generated always as identity primary key, text text not null, words integer);
    create table if not exists jobs (
      id bigint generated always as identity primary key, note_id bigint not null references notes,
      due timestamptz not null default now()))";

struct draft {
  std::string text;
};

struct note {
  std::int64_t id = 0;
  std::string text;
  std::optional<int> words;  ///< Null until the worker has counted them.
};

note read_note_row(const postgres::rows& result, int row) {
  return {result.at<std::int64_t>(row, 0).value(), result.at<std::string>(row, 1).value(), result.at<int>(row, 2)};
}

/// Stores the note and its job in one transaction, which commits before the response is sent.
lc::task<lc::response> add_note(postgres::pool& db, draft input) {
  const auto session = co_await db.acquire();
  co_await session->run("begin");
  const note added = read_note_row(
      co_await session->run("insert into notes (text) values ($1) returning id, text, words", {input.text}), 0);
  co_await session->run("insert into jobs (note_id) values ($1)", {std::to_string(added.id)});
  co_await session->run("commit");
  co_return lc::json(added, 201).set_header("Location", "/notes/" + std::to_string(added.id));
}

lc::task<lc::response> read_note(postgres::pool& db, std::int64_t id) {
  const auto result = co_await db.run("select id, text, words from notes where id = $1", {std::to_string(id)});
  co_return result.size() == 0 ? lc::error(404, "no such note") : lc::json(read_note_row(result, 0));
}

lc::task<lc::response> search_notes(postgres::pool& db, std::string search_text) {
  const auto result = co_await db.run(
      "select id, text, words from notes where strpos(text, $1) > 0 order by id desc limit 20", {search_text});
  std::vector<note> notes(result.size());
  for (int row = 0; note& entry : notes) entry = read_note_row(result, row++);
  co_return lc::json(notes);
}

void explain_database_errors(lc::request& /*request*/, lc::response& response) {
  try {
    if (response.error()) std::rethrow_exception(response.error());
  } catch (const postgres::invalid_text& error) {
    response = lc::error(400, error.what());
  } catch (const postgres::unreachable&) {
    response = lc::error(503, "the database is unavailable").set_header("Retry-After", "1");
  } catch (...) {  // NOLINT(bugprone-empty-catch): the library's response is kept.
  }
}

std::string validate_url(lc::service& app, const std::string& name, const std::string& raw_url) {
  std::string url = trim_secret(raw_url);
  if (!is_valid_url(url)) {
    app.reject_setting(name +
                       " must be like postgresql://user:password@host:5432/name, with any @, / or % in a part as %XX");
  }
  return url;
}

/// Adds the optional replica. Returns a function that yields its pool while its check passes, and otherwise null.
std::function<postgres::pool*()> add_replica(lc::service& app, const std::string& url, std::size_t size) {
  if (url.empty()) return [] { return nullptr; };
  const database replica = app.per_loop("replica", [=](const lc::asio::any_io_executor& loop) {
    return std::make_unique<postgres::pool>(loop, url, size);
  });
  app.ready_when("replica", [=] -> lc::task<> { co_await replica->run("select from notes limit 0"); },
                 {.critical = false});
  return [=, &app] { return app.health().passes("replica") ? (*replica).get() : nullptr; };
}

}  // namespace

int main(int argc, char** argv) {
  lc::service app{"notes", argc, argv, {.start_timeout = 30s}};
  const auto url = validate_url(app, "DATABASE_URL", app.required_setting("DATABASE_URL", "PostgreSQL's URL"));
  const auto replica_url = validate_url(app, "REPLICA_URL", app.setting("REPLICA_URL", "", "A standby, for searches"));
  const auto token = trim_secret(app.required_setting("API_TOKEN", "Bearer token for writing"));
  const auto size = app.setting("POOL_SIZE", 8UZ, "Maximum connections to each database, for each thread");
  if (url.empty() || token.empty()) app.reject_setting("DATABASE_URL and API_TOKEN must not be blank");
  if (size == 0) app.reject_setting("POOL_SIZE must be at least 1");

  const auto replica = add_replica(app, replica_url, size);
  const database db =
      app.per_loop("db", [=](lc::asio::any_io_executor loop) -> lc::task<std::unique_ptr<postgres::pool>> {
        auto opened = std::make_unique<postgres::pool>(loop, url, size);
        co_await opened->run(schema);
        co_return opened;
      });
  app.ready_when("db", [db] -> lc::task<> { co_await db->run("select"); });
  app.worker("jobs", [db, worker = job_worker{app}](std::stop_token stop) { return worker.run(**db, stop); });

  auto notes = app.group("", {.timeout = app.setting("QUERY_TIMEOUT_MS", 5000ms, "Time for a request's queries")});
  notes.use(explain_database_errors);
  notes.get("/notes/{id}", [db](lc::request& request) { return read_note(**db, request.param<std::int64_t>("id")); });
  notes.get("/notes", [=](lc::request& request) {
    postgres::pool* const standby = replica();
    return search_notes(standby != nullptr ? *standby : **db, request.query("search", ""));
  });

  auto writing = notes.group("", {.max_body_bytes = 1U << 20U});
  writing.use([token](lc::request& request) -> std::optional<lc::response> {
    if (has_bearer_token(request.header("Authorization").value_or(""), token)) return std::nullopt;
    return lc::error(401, "no valid token").set_header("WWW-Authenticate", "Bearer");
  });
  writing.post("/notes", [db](lc::request& request) { return add_note(**db, request.json<draft>()); });

  return app.run();
}
