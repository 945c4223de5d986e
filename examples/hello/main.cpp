#include <lastcall/lastcall.hpp>

namespace lc = lastcall;
using namespace std::chrono_literals;

int main(int argc, char** argv) {
  lc::service app{"hello", argc, argv};

  app.get("/hello/{name}", [](lc::request& request) { return lc::text("Hello, " + request.param("name")); });
  app.get("/slow", [](lc::request&) -> lc::task<lc::response> {
    co_await lc::sleep(3s);  // Press Ctrl+C meanwhile: the response still arrives.
    co_return lc::text("Done");
  });

  return app.run();
}
