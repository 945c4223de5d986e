// The deferral of calls to the end of a batch of events.

#include "io/poller.hpp"

#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <cstddef>
#include <functional>
#include <list>
#include <string>

#include "os/descriptor.hpp"
#include "server/helpers.hpp"

namespace lastcall::testing {
namespace {

/// Dispatches one batch of `event_count` events, each of which defers a call and then runs `after_deferral`. Returns
/// an 'e' for each event and a 'd' for each deferred call, in order.
std::string record_batch_order(std::size_t event_count, const std::function<void(poller&)>& after_deferral) {
  struct event_source final : poller::watcher {
    void on_events(std::uint32_t events) override { callback(events); }
    std::function<void(std::uint32_t)> callback;
    os::descriptor counter{::eventfd(1, EFD_CLOEXEC)};
  };
  asio::io_context io;
  poller batch_poller{io};
  std::list<event_source> sources(event_count);
  std::string order;
  for (event_source& source : sources) {
    const auto target = batch_poller.register_watcher(source);
    source.callback = [&, target](std::uint32_t events) {
      order += events == 0 ? 'd' : 'e';
      EXPECT_EQ(batch_poller.try_defer_to_batch_end(target), events != 0);
      if (events != 0) after_deferral(batch_poller);
    };
    EXPECT_FALSE(batch_poller.try_defer_to_batch_end(target));
    batch_poller.update_epoll(EPOLL_CTL_ADD, source.counter.get(), EPOLLIN | EPOLLET, target);
  }
  io.run_one();
  return order;
}

TEST(Poller, DispatchesDeferredCallsAtMaxCountAndAtEnd) {
  constexpr std::size_t max_count = poller::max_deferred_count;
  EXPECT_EQ(record_batch_order(max_count + 2, [](poller&) {}),
            std::string(max_count, 'e') + std::string(max_count, 'd') + "eedd");
}

TEST(Poller, DispatchesDeferredCallsAfterSlowEvent) {
  const auto exceed_deferral_time = [](poller& batch_poller) {
    wait_until([&, deadline = batch_poller.now() + poller::max_deferral_time] {
      return batch_poller.read_clock() >= deadline;
    });
  };
  EXPECT_EQ(record_batch_order(3, exceed_deferral_time), "ededed");
}

}  // namespace
}  // namespace lastcall::testing
