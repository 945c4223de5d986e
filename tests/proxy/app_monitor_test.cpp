#include "proxy/app/app_monitor.hpp"

#include <gmock/gmock.h>

namespace lastcall::proxy {
namespace {

using namespace std::chrono_literals;

/// Runs a monitor on a manual scheduler. Its probes return `ready_result` for /readyz, and otherwise `other_result`.
struct monitor_fixture {
  explicit monitor_fixture(int ready_status, int other_status = 404, probe_settings options = {})
      : ready_result{.response = {.status = ready_status}}, other_result{.response = {.status = other_status}} {
    const auto send = [this](const std::string& path, probe_callback on_result) {
      ++probe_count;
      time.post([callback = std::move(on_result), result = path == "/readyz" ? ready_result : other_result] {
        callback(result);
      });
    };
    monitor = std::make_shared<app_monitor>(
        std::move(options), 30s, target, time,
        app_monitor_callbacks{.send_probe = send,
                              .on_ready = [this] { is_ready = true; },
                              .on_not_ready = [](const std::string&, probe_outcome) {},
                              .on_readiness = [this](const std::string& text) { error = text; },
                              .on_heartbeat = [this] { last_heartbeat = time.now(); },
                              .on_watch_report = [this](const std::string& text) { watch_error = text; }});
    monitor->start();
    time.advance();
  }

  int count_probes_during(duration period) {
    probe_count = 0;
    time.advance(period);
    return probe_count;
  }
  void serve_requests_for(duration period) {
    for (const time_point end = time.now() + period; time.now() < end; time.advance(500ms)) {
      target->record_request(0);
      target->record_response(0);
    }
  }
  [[nodiscard]] duration get_time_since_heartbeat() const { return time.now() - last_heartbeat; }

  manual_scheduler time;
  std::shared_ptr<backend> target = std::make_shared<backend>(1, os::address{});
  probe_result ready_result;
  probe_result other_result;
  int probe_count = 0;
  bool is_ready = false;
  std::string error;
  std::string watch_error;
  time_point last_heartbeat;
  std::shared_ptr<app_monitor> monitor;
};

TEST(AppMonitor, AcceptsAnyStatusBelow500UnlessReadyPathIsSet) {
  for (const int status : {200, 301, 400, 401, 404, 429, 500, 503}) {
    EXPECT_EQ(monitor_fixture{status}.is_ready, status < 500) << status;
    EXPECT_EQ(monitor_fixture(status, 404, {.path = "/readyz"}).is_ready, status == 200) << status;
  }
}

TEST(AppMonitor, ProbesAtMostOncePerMinuteWithoutReadinessRoute) {
  for (const int status : {200, 301, 404}) {
    monitor_fixture app{status, status};
    EXPECT_EQ(app.count_probes_during(10min), 10) << status;
    EXPECT_LE(app.get_time_since_heartbeat(), 1s);
    app.probe_count = 0;
    app.serve_requests_for(10min);
    EXPECT_EQ(app.probe_count, 0) << status;
  }
}

TEST(AppMonitor, ProbesReadinessRouteEverySecondUntilRateLimited) {
  monitor_fixture app{200};
  EXPECT_EQ(app.count_probes_during(10s), 10);
  app.ready_result.response.status = 503;
  app.time.advance(1s);
  EXPECT_EQ(app.error, "the ready path returned status 503");
  app.ready_result.response = {.status = 429, .is_rate_limited = true};
  EXPECT_EQ(app.count_probes_during(50s), 1);
}

TEST(AppMonitor, WaitsWhileStartingAppReturns503) {
  monitor_fixture app{503, 200};
  EXPECT_LT(app.count_probes_during(30s), 80);
  EXPECT_FALSE(app.is_ready);
  app.ready_result.response.status = 200;
  app.time.advance(1s);
  EXPECT_TRUE(app.is_ready);
  EXPECT_EQ(app.count_probes_during(10s), 10);
}

TEST(AppMonitor, UsesExplicitIntervalThatExceedsHangTimeout) {
  monitor_fixture app{404, 404, {.interval = 2min}};
  EXPECT_EQ(app.count_probes_during(11min), 5);
  EXPECT_LE(app.get_time_since_heartbeat(), 1s);
}

TEST(AppMonitor, KeepsExplicitIntervalForRateLimitedAppWhileWatched) {
  monitor_fixture app{200, 404, {.interval = 10s}};
  app.ready_result.response.is_rate_limited = true;
  app.time.advance(11s);
  app.monitor->set_watched(true);
  EXPECT_EQ(app.count_probes_during(25s), 2);
  app.ready_result.response.status = 503;
  app.time.advance(6s);
  EXPECT_EQ(app.watch_error, "the ready path returned status 503");
}

TEST(AppMonitor, StopsHeartbeatsWhenProbeForStalledRequestFails) {
  monitor_fixture app{404};
  app.ready_result = {.outcome = probe_outcome::no_response, .error = "timed out"};
  app.target->record_request(0);
  app.time.advance(40s);
  EXPECT_GT(app.get_time_since_heartbeat(), 30s);
  EXPECT_EQ(app.error, "timed out");
}

TEST(AppMonitor, ProbesOnlyOnceForLongPoll) {
  monitor_fixture app{404};
  app.target->record_request(0);
  EXPECT_EQ(app.count_probes_during(1min), 1);
}

TEST(AppMonitor, CountsForwardedResponsesAsHeartbeats) {
  monitor_fixture app{200};
  app.ready_result = {.outcome = probe_outcome::no_response, .error = "timed out"};
  app.serve_requests_for(1min);
  EXPECT_LE(app.get_time_since_heartbeat(), 1s);
}

TEST(AppMonitor, IgnoresLocalErrorForLivenessAndReadiness) {
  monitor_fixture app{200};
  app.ready_result = {.outcome = probe_outcome::local_error, .error = "Too many open files"};
  app.time.advance(5min);
  EXPECT_LE(app.get_time_since_heartbeat(), 1s);
  EXPECT_EQ(app.error, "");
}

}  // namespace
}  // namespace lastcall::proxy
