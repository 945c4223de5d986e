// A bar's ordering page and its API. It stores nothing but a key for its login cookie, so a restart loses nothing.

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <format>
#include <optional>
#include <string>
#include <vector>

#include <lastcall/lastcall.hpp>

namespace lc = lastcall;
using namespace std::chrono_literals;

namespace {
enum class drink : std::uint8_t { cider, stout, lemonade };
}  // namespace

template <>
inline constexpr auto lc::schema_of<drink> = lc::schema{lc::by_name};

namespace {

struct user {
  std::string name;
  static constexpr lc::schema schema{lc::field<&user::name>.length(1, 40)};
};

struct menu_item {
  drink name = drink::cider;
  int price_cents = 0;
  static constexpr lc::schema schema{lc::camel_case};
};

struct order {
  drink item = drink::cider;
  int count = 1;
  std::optional<std::string> note;
  static constexpr lc::schema schema{lc::field<&order::count>.range(1, 20).defaulted(),
                                     lc::field<&order::note>.max_length(200)};
};

struct quote {
  std::string customer;
  order details;
  int total_cents = 0;
  std::chrono::sys_seconds quoted_at;
  static constexpr lc::schema schema{lc::camel_case};
};

struct uploaded_file {
  std::string filename;
  std::string content_type;
  std::uint64_t byte_count = 0;
  std::int64_t line_count = 0;
  static constexpr lc::schema schema{lc::camel_case};
};

struct upload_summary {
  std::string title;
  std::vector<uploaded_file> files;
};

struct problem {
  int status = 0;
  std::string detail;
  std::string request_id;
  std::vector<lc::field_error> fields;
  static constexpr lc::schema schema{lc::camel_case};
};

}  // namespace

int main(int argc, char** argv) {
  lc::service app{"webapp", argc, argv};

  auto keys = app.setting("COOKIE_KEYS", lc::signing_keys{}, "Keys that sign the login cookie, newest first");
  if (keys.empty()) keys = lc::load_or_create_key("lastcall-webapp");
  const lc::signed_cookie login{"login", keys, {.max_age = 24h}};

  // The second service. Unless MENU_URL names another one, it runs in this process, and stops after `app` has drained.
  lc::service menu_service{"menu", {.host = "127.0.0.1", .port = 0, .threads = 1, .log_level = lc::log_level::warning}};
  menu_service.get(
      "/menu", [] { return std::vector<menu_item>{{drink::cider, 450}, {drink::stout, 520}, {drink::lemonade, 300}}; });
  auto menu_url = app.setting("MENU_URL", "", "The URL of a service that has GET /menu");
  if (menu_url.empty()) {
    menu_service.start();
    menu_url = std::format("http://127.0.0.1:{}", menu_service.port());
  }
  const lc::client menu{app, menu_url, {.timeout = 5s}};

  app.use(lc::compress());
  app.on_error([](lc::request& request, const lc::error_info& error) {
    return lc::json(problem{error.status, error.message, request.id(), error.fields}, error.status);
  });

  // This example accepts any name. A real service would check a password here.
  app.post("/login", [login](lc::request& request) {
    return login.set(request, lc::redirect("/order"), request.form<user>().name);
  });
  app.post("/logout", [login](lc::request& request) { return login.remove(request, lc::redirect("/")); });

  lc::routes api = app.group("/api");
  const auto origins = app.setting("CORS_ORIGINS", "localhost:5173", "Other origins whose pages may call the API");
  api.use(lc::cors({.origins = {origins}, .credentials = true}));

  api.get("/menu",
          [menu](lc::request& request,
                 lc::query<std::optional<int>, "maxCents"> max_cents) -> lc::task<std::vector<menu_item>> {
            auto items = (co_await menu.get(request, "/menu")).json<std::vector<menu_item>>();
            if (*max_cents) std::erase_if(items, [&](const menu_item& item) { return item.price_cents > **max_cents; });
            co_return items;
          });

  lc::routes members = api.group("");
  members.use([login](lc::request& request) { request.set(user{login.require(request)}); });

  members.get("/me", [](lc::request& request) { return request.get<user>(); });

  members.post("/quotes", [menu](lc::request& request, lc::body<order> body) -> lc::task<quote> {
    const auto items = (co_await menu.get(request, "/menu")).json<std::vector<menu_item>>();
    const auto item = std::ranges::find(items, body->item, &menu_item::name);
    if (item == items.end()) throw lc::http_error{409, "that drink is sold out"};
    co_return quote{request.get<user>().name, *body, item->price_cents * body->count,
                    std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now())};
  });

  const auto summarize_upload = [](lc::request& request, lc::upload body) -> lc::task<upload_summary> {
    const lc::multipart form{request, body};
    upload_summary summary;
    while (const auto part = co_await form.next_part()) {
      if (part->name == "title") summary.title = co_await form.read_text();
      if (!part->has_file()) continue;
      uploaded_file& file = summary.files.emplace_back(*part->filename, part->content_type);
      while (const auto chunk = co_await form.read()) {
        file.byte_count += chunk->size();
        file.line_count += std::ranges::count(*chunk, '\n');
      }
    }
    co_return summary;
  };
  members.post("/uploads", lc::describe({.upload_type = "multipart/form-data"}, summarize_upload),
               {.max_body_bytes = 1'000'000'000});

  app.serve_openapi("/openapi.json", {.title = "Lastcall bar", .error_type = lc::type_of<problem>});

  const auto public_directory = app.setting("PUBLIC_DIRECTORY", WEBAPP_PUBLIC_DIRECTORY, "The front end's files");
  app.mount("/", lc::static_directory{public_directory, {.fallback = "index.html"}});

  return app.run();
}
