// A blocking engine behind a bounded queue, with its output streamed as server-sent events.

#include <lastcall/lastcall.hpp>

#include "engine.hpp"

namespace lc = lastcall;
using namespace std::chrono_literals;

namespace {

constexpr int max_tokens = 250;

struct completion_request {
  std::string prompt;
  int tokens = 0;
};

/// Validates the body. It is middleware, so that a bad request gets its 400 at once and takes no slot in the queue.
void read_completion_request(lc::request& request) {
  const auto& parameters = request.set(request.json<completion_request>());
  if (parameters.prompt.find_first_not_of(" \t\n\v\f\r") == std::string::npos) {
    throw lc::http_error{400, "prompt must hold a word"};
  }
  if (parameters.tokens < 1 || parameters.tokens > max_tokens) {
    throw lc::http_error{400, "tokens must be from 1 to " + std::to_string(max_tokens)};
  }
}

}  // namespace

int main(int argc, char** argv) {
  // With the defaults, a full queue of the longest responses takes 45 s, and so ends before the cut at 48 s.
  lc::service app{"tokens", argc, argv, {.grace = 60s}};
  const auto token_time = app.setting("TOKEN_MS", 20ms, "Time that the engine takes for a token");
  const auto queue = app.setting("QUEUE", 8UZ, "Requests that may wait for the engine");

  const auto model = app.resource("engine", [=] { return engine{token_time}; });
  const auto produced = app.counter("tokens_produced_total", "Tokens that the engine generated");

  // The pool's one thread is the engine's only user, so the engine needs no lock.
  auto queued = app.group("", {.drain = lc::drain::reject,
                               .cancel_on_leave = true,
                               .max_body_bytes = 1024,
                               .blocking = {.threads = 1, .queue = queue}});
  queued.use(read_completion_request);
  queued.post("/completions", lc::blocking([=](lc::request& request) {
                return lc::event_stream([=, &parameters = request.get<completion_request>()](lc::blocking_writer& out) {
                  model->begin(parameters.prompt);
                  // A write throws once the client has disconnected, which frees the engine within one token.
                  for (int index = 0; index < parameters.tokens; ++index) {
                    const std::string token = model->generate_token();
                    produced.add();
                    out.write({.data = lc::to_json(token)});
                  }
                  out.write({.data = "{}", .type = "done"});
                });
              }));

  return app.run();
}
