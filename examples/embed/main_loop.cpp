// A simulation that keeps its own main loop and signals, with a service beside it. SIGHUP resets the simulation.

#include <condition_variable>
#include <csignal>
#include <iostream>
#include <mutex>

#include <lastcall/lastcall.hpp>

#include "variable.hpp"

namespace lc = lastcall;

namespace {

struct snapshot {
  std::uint64_t round = 1;
  std::uint64_t frame = 0;
};

class simulation {
 public:
  void step(bool should_reset) {
    const std::scoped_lock lock{mutex_};
    current_ = should_reset ? snapshot{.round = current_.round + 1}
                            : snapshot{.round = current_.round, .frame = current_.frame + 1};
    ++steps_;
    stepped_.notify_all();
  }

  /// Blocks for `frames` more frames and returns the state, or nullopt if `stop` fires first.
  std::optional<snapshot> wait_for_frames(std::uint16_t frames, const std::stop_token& stop) {
    std::unique_lock lock{mutex_};
    if (!stepped_.wait(lock, stop, [this, target_step = steps_ + frames] { return steps_ >= target_step; }))
      return std::nullopt;
    return current_;
  }

 private:
  std::mutex mutex_;
  std::condition_variable_any stepped_;
  std::uint64_t steps_ = 0;
  snapshot current_;
};

}  // namespace

int main() {
  // Block the signals before constructing the service, because its threads inherit the mask.
  sigset_t signals{};
  ::sigemptyset(&signals);
  for (const int signal_number : {SIGTERM, SIGINT, SIGHUP}) ::sigaddset(&signals, signal_number);
  ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);

  // The simulation is shared, because a handler that is stuck outlives the service.
  const auto world = std::make_shared<simulation>();
  lc::service app{"simulation", {.port = read_variable<std::uint16_t>("PORT", 3000)}};
  app.get("/world", lc::blocking([world](lc::request& request, const std::stop_token& stop) {
            return lc::json(world->wait_for_frames(request.query<std::uint16_t>("after", 0), stop).value());
          }));

  try {
    app.start();
  } catch (const std::exception& error) {
    std::cerr << "simulation: " << error.what() << '\n';
    return 1;
  }

  // The loop runs until the drain has ended, because the requests that it waits for need frames.
  constexpr timespec frame_time{.tv_sec = 0, .tv_nsec = 20'000'000};
  while (app.state() != lc::state::closed) {
    const int signal_number = ::sigtimedwait(&signals, nullptr, &frame_time);
    if (signal_number == SIGTERM || signal_number == SIGINT) app.request_stop("the main loop got a signal");
    world->step(signal_number == SIGHUP);
  }
  const lc::report report = app.wait();
  std::cout << "requests finished: " << report.in_total.finished << '\n';
  return report.exit_code();
}
