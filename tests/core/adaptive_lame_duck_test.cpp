#include "core/lifecycle_fixture.hpp"
#include "core/traffic_monitor.hpp"

namespace lastcall {
namespace {

/// A service with the Kubernetes defaults that gets a stop request at `stop_time`. It cuts its work 20 s later.
class AdaptiveLameDuck : public testing::Test {
 protected:
  static constexpr time_point stop_time{1h};

  AdaptiveLameDuck() { fixture_.start(); }

  /// Calls `action` at intervals of `period`, from `first` to `last`, which are relative to the stop request.
  void repeat(duration first, duration last, duration period, const std::function<void(time_point)>& action) {
    for (time_point due = stop_time + first; due <= stop_time + last; due += period) {
      fixture_.test_scheduler->call_at(due, [this, action, due] {
        if (fixture_.service_lifecycle.get_phase() <= phase::lame_duck) action(due);
      });
    }
  }

  void send_requests(duration first, duration last, duration period) {
    repeat(first, last, period, [this](time_point now) { get_traffic().record_arrival(now); });
  }

  void send_readiness_checks(duration first, duration period) {
    repeat(first, 1min, period, [this](time_point now) {
      get_traffic().record_readiness_check("balancer", now, fixture_.service_lifecycle.health().ready);
    });
  }

  report stop(stop_request request = {}) {
    fixture_.test_scheduler->advance(stop_time.time_since_epoch());
    return fixture_.stop(std::move(request));
  }

  traffic_monitor& get_traffic() const { return fixture_.service_lifecycle.get_traffic_monitor(); }

  lifecycle_fixture fixture_{{.grace = 25s, .lame_duck = 5s, .adaptive_lame_duck = true}};
};

TEST_F(AdaptiveLameDuck, LastsItsMinimumWhenOnlyProbesArrive) {
  send_requests(-10min, -9min, 7s);
  send_readiness_checks(-10s, 1s);
  const report result = stop();
  EXPECT_EQ(result.lame_duck_time, 5s);
  EXPECT_EQ(result.traffic_time, 0s);
}

TEST_F(AdaptiveLameDuck, EndsSoonAfterDenseTrafficEnds) {
  send_requests(-1min, 12s, 100ms);
  const report result = stop();
  EXPECT_EQ(result.lame_duck_time, 14s);
  EXPECT_EQ(result.traffic_time, 12s);
  EXPECT_THAT(fixture_.get_log_lines("ending the lame duck"), IsEmpty());
}

TEST_F(AdaptiveLameDuck, OutlastsGapsOfSparseTraffic) {
  send_requests(-17s, 11s, 7s);
  EXPECT_EQ(stop().traffic_time, 11s);
}

TEST_F(AdaptiveLameDuck, WaitsLongerWhileGapsAreUnknown) {
  send_requests(3s, 11s, 4s);
  EXPECT_EQ(stop().traffic_time, 11s);
}

TEST_F(AdaptiveLameDuck, WaitsForThirdFailedHealthCheck) {
  send_readiness_checks(-21s, 4s);
  EXPECT_EQ(stop().lame_duck_time, 11500ms);
}

TEST_F(AdaptiveLameDuck, LearnsCheckIntervalFromTwoChecks) {
  send_readiness_checks(-2s, 4s);
  EXPECT_EQ(stop().lame_duck_time, 10500ms);
}

TEST_F(AdaptiveLameDuck, IgnoresIrregularReadinessChecks) {
  for (const duration offset : {-21s, -20s, -10s}) {
    get_traffic().record_readiness_check("operator", stop_time + offset, true);
  }
  EXPECT_EQ(stop().lame_duck_time, 5s);
}

TEST_F(AdaptiveLameDuck, LeavesTimeForObservedDurationsAndWarns) {
  send_requests(-1min, 1min, 100ms);
  get_traffic().record_duration(stop_time - 5min, 4s);
  get_traffic().record_duration(stop_time - 1min, 50s);
  get_traffic().record_duration(stop_time - 50min, 10s);
  EXPECT_EQ(stop().lame_duck_time, 14s);
  EXPECT_THAT(fixture_.get_log_lines("ending the lame duck"), ElementsAre(testing::HasSubstr("raise GRACE_MS")));
}

TEST_F(AdaptiveLameDuck, KeepsItsMinimumDespiteSlowRequests) {
  send_requests(-1min, 1min, 100ms);
  get_traffic().record_duration(stop_time, 18s);
  EXPECT_EQ(stop().lame_duck_time, 5s);
}

TEST_F(AdaptiveLameDuck, IsSkippedByRetirement) {
  send_requests(-1min, 1min, 100ms);
  EXPECT_EQ(stop({.succession = succession::successor}).lame_duck_time, 0s);
}

TEST_F(AdaptiveLameDuck, EndsAtInterrupt) {
  send_requests(-1min, 1min, 100ms);
  repeat(7s, 7s, 1s, [this](time_point) { fixture_.service_lifecycle.request_stop({.lame_duck = false}); });
  EXPECT_EQ(stop().lame_duck_time, 7s);
}

}  // namespace
}  // namespace lastcall
