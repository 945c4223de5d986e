#include "io/spawn.hpp"

#include <memory>

#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/post.hpp>

#include "io/event_loop.hpp"

namespace lastcall {
namespace {

struct spawn_state {
  // Asio destroys a coroutine, without calling its completion handler, if an operation that it awaits fails to allocate
  // as it starts.
  ~spawn_state() {
    if (!on_complete || event_loop::get_current() == nullptr) return;
    cancel_callback.reset();
    make_task = nullptr;
    on_complete(std::make_exception_ptr(std::bad_alloc{}));
  }

  std::move_only_function<task<>()> make_task;
  completion on_complete;
  asio::cancellation_signal signal;
  std::optional<std::stop_callback<std::function<void()>>> cancel_callback;
};

task<> run_spawned_task(spawn_state& spawned) {
  co_await spawned.make_task();
}

}  // namespace

void spawn(const asio::any_io_executor& executor, std::move_only_function<task<>()> make_task, std::stop_token cancel,
           completion on_complete) {
  const auto spawned = std::make_shared<spawn_state>(std::move(make_task), std::move(on_complete));
  asio::post(executor, [executor, spawned, token = std::move(cancel)] {
    spawned->cancel_callback.emplace(token, [executor, weak_spawned = std::weak_ptr{spawned}] {
      asio::post(executor, [weak_spawned] {
        if (const auto locked = weak_spawned.lock(); locked && locked->on_complete)
          locked->signal.emit(asio::cancellation_type::terminal);
      });
    });
    asio::co_spawn(executor, run_spawned_task(*spawned),
                   asio::bind_cancellation_slot(spawned->signal.slot(), [spawned](std::exception_ptr error) {
                     spawned->cancel_callback.reset();
                     // The captures may use a resource, so they are destroyed before completion is reported.
                     spawned->make_task = nullptr;
                     std::exchange(spawned->on_complete, nullptr)(std::move(error));
                   }));
  });
}

}  // namespace lastcall
