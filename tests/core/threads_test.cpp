#include <future>
#include <latch>
#include <memory>
#include <string>
#include <vector>

#include <gmock/gmock.h>

#include <lastcall/core/scheduler.hpp>
#include <lastcall/core/thread_pool.hpp>

namespace lastcall {
namespace {

using namespace std::chrono_literals;

/// Runs `work` on `pool`. The future holds "done", or the job's error message.
std::future<std::string> submit_job(thread_pool& pool, std::function<void(const context&)> work,
                                    const context& step_context = {}) {
  std::promise<std::string> promise;
  auto result = promise.get_future();
  pool.as_step(std::move(work))(step_context, [captured = std::move(promise)](const std::exception_ptr& error) mutable {
    captured.set_value(error ? get_exception_message(error) : "done");
  });
  return result;
}

void do_nothing(const context& /*step_context*/) {}

TEST(ThreadPool, CountsJobThatReservesItsSlotOnce) {
  std::shared_ptr<void> slot;
  std::latch slot_reserved{1};
  std::latch release{1};
  thread_pool pool{1, 1};
  auto first = submit_job(pool, [&](const context&) {
    slot = pool.reserve_slot();
    slot_reserved.count_down();
    release.wait();
  });
  slot_reserved.wait();
  auto queued = submit_job(pool, do_nothing);
  EXPECT_EQ(submit_job(pool, do_nothing).get(), overloaded{}.what());
  release.count_down();
  EXPECT_EQ(first.get(), "done");
  slot.reset();
  EXPECT_EQ(queued.get(), "done");
}

TEST(ThreadPool, RunsAndQueuesJobsUpToItsLimits) {
  std::latch running{2};
  std::latch release{1};
  thread_pool pool{2, 1};
  const auto block_until_released = [&](const context&) {
    running.count_down();
    release.wait();
  };
  auto first = submit_job(pool, block_until_released);
  auto second = submit_job(pool, block_until_released);
  running.wait();
  auto queued = submit_job(pool, do_nothing);
  EXPECT_EQ(submit_job(pool, do_nothing).get(), "the thread pool's queue is full");
  EXPECT_EQ(queued.wait_for(0s), std::future_status::timeout);
  release.count_down();
  for (auto* result : {&first, &second, &queued}) EXPECT_EQ(result->get(), "done");
}

TEST(ThreadPool, FreesSlotBeforeCallingCompletion) {
  std::promise<std::future<std::string>> next;
  thread_pool pool{1, 0};
  pool.as_step(do_nothing)({}, [&](const std::exception_ptr&) { next.set_value(submit_job(pool, do_nothing)); });
  EXPECT_EQ(next.get_future().get().get(), "done");
}

TEST(ThreadPool, RunsDeferredJobsConcurrentlyAfterOneWakeup) {
  constexpr int job_count = 3;
  thread_pool pool{job_count, automatic_queue};
  for (int round = 0; round < 2; ++round) {  // The threads start in the first round, and may be asleep in the second.
    const auto running = std::make_shared<std::latch>(job_count + 1);
    for (int count = 0; count < job_count; ++count) {
      completion ignore_result = [](const std::exception_ptr&) {};
      ASSERT_TRUE(pool.try_run_request([running](const context&) { running->arrive_and_wait(); }, {}, ignore_result,
                                       [] { return false; }, thread_pool::wakeup_mode::deferred));
    }
    pool.wake_thread();
    running->arrive_and_wait();
  }
}

TEST(ThreadPool, RemovesCancelledJobFromQueue) {
  std::latch release{1};
  thread_pool pool{1, 1};
  (void)submit_job(pool, [&](const context&) { release.wait(); });
  std::stop_source cancel;
  auto cancelled_result = submit_job(pool, [](const context&) { ADD_FAILURE(); }, {.cancel = cancel.get_token()});
  cancel.request_stop();
  EXPECT_EQ(cancelled_result.get(), "the job was cancelled before it started");
  auto next = submit_job(pool, do_nothing);
  release.count_down();
  EXPECT_EQ(next.get(), "done");
}

TEST(ThreadPool, PropagatesExceptionAndIdentifiesItsThreads) {
  thread_pool pool;
  EXPECT_FALSE(pool.owns_this_thread());
  EXPECT_EQ(
      submit_job(pool, [&](const context&) { throw std::runtime_error{pool.owns_this_thread() ? "own" : "other"}; })
          .get(),
      "own");
}

TEST(ThreadPool, DetachesStuckJobOnDestruction) {
  const auto latches = std::make_shared<std::pair<std::latch, std::latch>>(1, 1);
  std::future<std::string> result;
  {
    thread_pool pool;
    result = submit_job(pool, [latches](const context&) {
      latches->first.count_down();
      latches->second.wait();
    });
    latches->first.wait();
  }
  latches->second.count_down();
  EXPECT_EQ(result.get(), "done");
}

TEST(ThreadScheduler, RunsActionsByDueTimeThenSubmissionOrder) {
  std::vector<int> order;
  std::promise<duration> elapsed;
  thread_scheduler test_scheduler;
  test_scheduler.post([&] {
    const time_point now = test_scheduler.now();
    test_scheduler.call_at(now + 5ms, [&, now] { elapsed.set_value(test_scheduler.now() - now); });
    test_scheduler.call_at(now + 1ms, [&] { order.push_back(2); });
    test_scheduler.call_at(now + 1ms, [&] { order.push_back(3); });
    test_scheduler.post([&] { order.push_back(1); });
  });
  EXPECT_GE(elapsed.get_future().get(), 5ms);
  EXPECT_THAT(order, testing::ElementsAre(1, 2, 3));
}

TEST(ManualScheduler, OwnsThreadOnlyInsideItsOwnAction) {
  manual_scheduler outer;
  manual_scheduler inner;
  std::vector<bool> ownership;
  inner.post([&] { ownership.push_back(outer.owns_this_thread()); });
  outer.post([&] {
    inner.advance();
    ownership.push_back(outer.owns_this_thread());
  });
  outer.advance();
  ownership.push_back(outer.owns_this_thread());
  EXPECT_EQ(ownership, (std::vector<bool>{false, true, false}));
}

TEST(ThreadScheduler, DiscardsPendingAndLaterActionsWhenHalted) {
  const auto capture = std::make_shared<int>();
  thread_scheduler test_scheduler;
  test_scheduler.call_at(test_scheduler.now() + 1h, [capture] { ADD_FAILURE(); });
  test_scheduler.halt();
  test_scheduler.post([capture] { ADD_FAILURE(); });
  EXPECT_EQ(capture.use_count(), 1);
}

}  // namespace
}  // namespace lastcall
