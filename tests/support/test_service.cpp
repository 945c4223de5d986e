#include "support/test_service.hpp"

#include <format>
#include <utility>

#include "io/event_loop.hpp"
#include "os/log/log_line.hpp"
#include "service/runtime.hpp"

namespace lastcall {

void PrintTo(const work_item& item, std::ostream* out) {
  *out << item.name << " x" << item.count;
}

void PrintTo(const work_counts& counts, std::ostream* out) {
  *out << counts.finished << " finished, " << counts.rejected << " rejected, " << counts.failed << " failed";
}

namespace testing {
namespace {

settings apply_test_defaults(settings overrides, const std::shared_ptr<event_log>& log) {
  overrides.grace = overrides.grace.value_or(30s);
  // On a loaded machine any handler can exceed the default, and the warning would match a search for its route.
  if (overrides.block_warning == settings{}.block_warning) overrides.block_warning.reset();
  overrides.log = [log](const log_record& record) { log->add(os::format_log_line(record, os::log_format::text)); };
  return overrides;
}

/// Posts `round_count` consecutive functions to `loop`, and adds a line to `events` in the last. Each runs after all
/// work that was posted before it.
void post_barrier(event_loop& loop, int round_count, std::shared_ptr<event_log> events) {
  loop.post([&loop, round_count, shared_events = std::move(events)] {
    if (round_count > 1) return post_barrier(loop, round_count - 1, shared_events);
    shared_events->add("barrier");
  });
}

}  // namespace

settings with_immediate_cut(settings overrides) {
  overrides.grace = 4s;
  overrides.cleanup = 4s - 1ms;
  return overrides;
}

std::vector<std::string> format_work_items(const std::vector<work_item>& items) {
  std::vector<std::string> lines;
  for (const work_item& item : items) lines.push_back(::testing::PrintToString(item));
  return lines;
}

std::vector<std::string> format_outcomes(const std::vector<step_result>& results) {
  std::vector<std::string> lines;
  for (const step_result& result : results)
    lines.push_back(std::format("{} {}", result.name, to_string(result.outcome)));
  return lines;
}

test_service::test_service(lastcall::settings overrides, std::shared_ptr<event_log> log)
    : test_server{apply_test_defaults(std::move(overrides), log)}, log_{std::move(log)} {}

client test_service::connect(int receive_buffer_size) const {
  client connection{port(), *settings().host, receive_buffer_size};
  if (!settings().tls.certificate.empty()) connection.start_tls();
  return connection;
}

void test_service::synchronize() const {
  // The first response shows that earlier connections have been accepted, and the second that they have been read.
  client probe = connect();
  for (int round = 0; round < 2; ++round) (void)probe.send_request(make_get("/livez"));
  // The poller can serve both probes before any posted work, and posted work can post further work.
  constexpr int barrier_round_count = 16;
  const auto events = std::make_shared<event_log>();
  post_barrier(*get_runtime().get_executors().get_handler_loops().front(), barrier_round_count, events);
  events->wait_for_line("barrier");
}

void test_service::add_gated_route(std::string_view pattern, gate& handler_gate, const route_options& options) {
  const auto handler = [&handler_gate](request&) -> task<response> {
    co_await handler_gate.wait_until_open();
    co_return text("passed");
  };
  route("*", pattern, handler, options);
}

void test_service::add_basic_routes() {
  get("/hello", [](request&) { return text("hello"); });
  post("/echo", [](request& incoming) { return bytes(std::move(incoming.body())); });
}

}  // namespace testing
}  // namespace lastcall
