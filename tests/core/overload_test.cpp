#include <array>
#include <deque>
#include <future>
#include <latch>
#include <random>

#include <gtest/gtest.h>

#include <lastcall/core/thread_pool.hpp>

#include "core/overload_controller.hpp"

namespace lastcall {
namespace {

using namespace std::chrono_literals;

/// A pool with an `overload_controller`, in simulated time.
class simulated_pool {
 public:
  simulated_pool(std::size_t thread_count, duration service_time)
      : thread_count_{thread_count}, service_time_{service_time}, controller_{thread_count} {}

  /// Submits a request whose client disconnects after `timeout`.
  void submit(duration timeout) {
    if (running_.size() == thread_count_ && !controller_.try_admit(waiting_.size(), now_)) {
      ++rejected_count;
      return;
    }
    waiting_.push_back({.arrival = now_, .timeout = timeout});
    start_waiting_requests();
  }

  void advance(duration interval) {
    const time_point end = now_ + interval;
    while (!running_.empty() && running_.front().start + service_time_ <= end) {
      const simulated_request request = running_.front();
      running_.pop_front();
      now_ = request.start + service_time_;
      const bool was_abandoned = now_ - request.arrival > request.timeout;
      if (!was_abandoned) ++served_count;
      controller_.record_completion({.queue_delay = request.start - request.arrival,
                                     .service_time = service_time_,
                                     .was_abandoned = was_abandoned},
                                    now_);
      start_waiting_requests();
    }
    now_ = end;
  }

  /// Submits `request_count` requests as a Poisson process, at twice the pool's capacity.
  void overload(std::size_t request_count, duration timeout) {
    std::exponential_distribution<> gap{2.0 * static_cast<double>(thread_count_)};
    std::mt19937 generator{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp,bugprone-random-generator-seed): repeatable.
    for (std::size_t index = 0; index < request_count; ++index) {
      submit(timeout);
      advance(std::chrono::duration_cast<duration>(gap(generator) * service_time_));
    }
  }

  std::size_t served_count = 0;
  std::size_t rejected_count = 0;

 private:
  struct simulated_request {
    time_point arrival;
    duration timeout;
    time_point start;
  };

  void start_waiting_requests() {
    while (!waiting_.empty() && running_.size() < thread_count_) {
      simulated_request request = waiting_.front();
      waiting_.pop_front();
      request.start = now_;
      const duration queue_delay = now_ - request.arrival;
      if (queue_delay > request.timeout) continue;
      if (!waiting_.empty() && controller_.is_expired(queue_delay)) {
        ++rejected_count;
      } else {
        running_.push_back(request);
      }
    }
  }

  std::size_t thread_count_;
  duration service_time_;
  overload_controller controller_;
  time_point now_;
  std::deque<simulated_request> waiting_;
  std::deque<simulated_request> running_;
};

TEST(OverloadController, KeepsGoodputAbove80PercentAtTwiceCapacity) {
  for (const std::size_t thread_count : {1U, 4U, 32U, 256U}) {
    for (const auto& [service_time, timeout] :
         {std::pair<duration, duration>{100ms, 2s}, {100ms, 250ms}, {5ms, 1s}, {2s, 30s}}) {
      simulated_pool pool{thread_count, service_time};
      const std::size_t capacity = 2000 + (100 * thread_count);
      pool.overload(2 * capacity, timeout);
      EXPECT_GT(pool.served_count, capacity * 8 / 10) << thread_count << " threads, timeout " << timeout;
    }
  }
}

TEST(OverloadController, AdmitsBurstWhoseClientsWait) {
  simulated_pool pool{32, 100ms};
  // A few clients that disconnect early are no evidence of overload.
  for (int index = 0; index < 1000; ++index) pool.submit(index % 100 == 99 ? 1s : 10s);
  pool.advance(1min);
  EXPECT_EQ(pool.rejected_count, 0U);
  EXPECT_GE(pool.served_count, 990U);
}

TEST(OverloadController, AdmitsStandingQueueWhoseClientsWait) {
  simulated_pool pool{32, 100ms};
  for (int index = 0; index < 500; ++index) pool.submit(10s);
  for (int index = 0; index < 20'000; ++index) {
    pool.advance(100'000us / 32);
    pool.submit(10s);
  }
  EXPECT_EQ(pool.rejected_count, 0U);
}

TEST(OverloadController, AdmitsBurstAfterOverloadEnds) {
  simulated_pool pool{32, 100ms};
  pool.overload(4000, 1s);
  ASSERT_GT(std::exchange(pool.rejected_count, 0), 1000U);
  pool.advance(5s);
  for (int index = 0; index < 1000; ++index) pool.submit(10s);
  pool.advance(1min);
  EXPECT_EQ(pool.rejected_count, 0U);
}

TEST(ThreadPool, SkipsAbandonedRequestOnlyIfItWasQueued) {
  thread_pool pool{1, 1};
  std::latch release{1};
  std::array<std::promise<std::exception_ptr>, 2> results;
  int run_count = 0;
  for (auto& result : results) {
    completion done = [&result](const std::exception_ptr& error) { result.set_value(error); };
    const auto handler = [&](const context&) {
      release.wait();
      ++run_count;
    };
    EXPECT_TRUE(pool.try_run_request(handler, {}, done, [] { return true; }));
  }
  release.count_down();
  EXPECT_EQ(results[0].get_future().get(), nullptr);
  EXPECT_EQ(get_exception_message(results[1].get_future().get()), overloaded{}.what());
  EXPECT_EQ(run_count, 1);
}

}  // namespace
}  // namespace lastcall
