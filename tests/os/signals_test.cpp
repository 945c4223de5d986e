#include <csignal>
#include <semaphore>
#include <thread>

#include <lastcall/os/signals.hpp>

#include "os/fixtures.hpp"
#include "os/signals/stop_signal_protocol.hpp"

namespace lastcall::os {
namespace {

/// A lifecycle on a manual clock, so that only a signal changes its phase.
struct signal_fixture {
  signal_fixture() {
    service_lifecycle.on_deadline([this](const stop_plan&) { deadline_changed.release(); });
    service_lifecycle.start();
    test_scheduler->advance();
  }

  void raise_and_wait(int number) {
    (void)std::raise(number);
    deadline_changed.acquire();
  }

  std::counting_semaphore<> deadline_changed{0};
  std::shared_ptr<manual_scheduler> test_scheduler = std::make_shared<manual_scheduler>();
  lifecycle service_lifecycle{{.lame_duck = 5s}, {}, test_scheduler};
};

/// Runs `expectations` in a child process, because `stop_signals` can leave its handlers installed.
void expect_in_child(void (*expectations)()) {
  const auto program = [expectations] {
    ::dup2(STDERR_FILENO, STDOUT_FILENO);
    expectations();
    ::_exit(testing::Test::HasFailure() ? 1 : 0);
  };
  EXPECT_EXIT(program(), testing::ExitedWithCode(0), "");
}

sighandler_t get_handler(int number) {
  struct sigaction current{};
  ::sigaction(number, nullptr, &current);
  return current.sa_handler;
}

/// The signal handler reads the real clock, so the test has to sleep.
void wait_past_duplicate_signal_window() {
  std::this_thread::sleep_for(duplicate_signal_window);
}

TEST_F(StopSignalsDeathTest, BeginsLameDuckOnSigtermAndIgnoresRepeat) {
  expect_in_child([] {
    signal_fixture fixture;
    {
      const stop_signals signals{fixture.service_lifecycle};
      fixture.raise_and_wait(SIGTERM);
      (void)std::raise(SIGTERM);
    }
    (void)std::raise(SIGTERM);
    fixture.test_scheduler->advance(1min);
    EXPECT_EQ(fixture.service_lifecycle.wait().cause, "SIGTERM");
    EXPECT_EQ(fixture.service_lifecycle.wait().lame_duck_time, 5s);
  });
}

TEST_F(StopSignalsDeathTest, SkipsLameDuckOnSigintAndForcesStopOnlyAfterDuplicateWindow) {
  expect_in_child([] {
    signal_fixture fixture;
    const stop_signals signals{fixture.service_lifecycle};
    (void)std::raise(SIGINT);
    fixture.raise_and_wait(SIGINT);
    EXPECT_EQ(fixture.service_lifecycle.get_stop_plan().deadline, time_point{10s});
    EXPECT_EQ(fixture.service_lifecycle.get_phase(), phase::last_call);
    wait_past_duplicate_signal_window();
    EXPECT_EQ(fixture.service_lifecycle.get_stop_plan().deadline, time_point{10s});
    fixture.raise_and_wait(SIGINT);
    EXPECT_EQ(fixture.service_lifecycle.get_stop_plan().deadline, time_point{500ms});
  });
}

TEST_F(StopSignalsDeathTest, AllowsOneInstanceAndRestoresHandlers) {
  expect_in_child([] {
    (void)std::signal(SIGTERM, SIG_IGN);
    signal_fixture fixture;
    {
      const stop_signals signals{fixture.service_lifecycle};
      EXPECT_NE(get_handler(SIGTERM), SIG_IGN);
      EXPECT_THROW(stop_signals{fixture.service_lifecycle}, std::logic_error);
    }
    EXPECT_EQ(get_handler(SIGTERM), SIG_IGN);
  });
}

TEST_F(StopSignalsDeathTest, IgnoresSignalsReceivedByEarlierInstance) {
  expect_in_child([] {
    (void)std::signal(SIGINT, SIG_DFL);
    signal_fixture first;
    {
      const stop_signals signals{first.service_lifecycle};
      first.raise_and_wait(SIGINT);
    }
    wait_past_duplicate_signal_window();
    (void)std::raise(SIGINT);
    signal_fixture second;
    {
      const stop_signals signals{second.service_lifecycle};
      EXPECT_FALSE(second.deadline_changed.try_acquire_for(50ms));
    }
    EXPECT_EQ(get_handler(SIGINT), SIG_DFL);
  });
}

}  // namespace
}  // namespace lastcall::os
