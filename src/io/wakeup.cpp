#include "io/wakeup.hpp"

#include <boost/asio/post.hpp>

#include "io/event_loop.hpp"

namespace lastcall {

task<> wakeup::wait() {
  if (waiter_) throw std::logic_error{"two coroutines are waiting on one stream or socket"};
  io_context_ = &event_loop::require_current("a wait on a stream or socket").get_io_context();
  return asio::async_initiate<const asio::use_awaitable_t<>&, void(boost::system::error_code)>(
      [this](auto resume) {
        if (auto slot = asio::get_associated_cancellation_slot(resume); slot.is_connected()) {
          slot.assign([this](asio::cancellation_type) { post_resume(asio::error::operation_aborted); });
        }
        waiter_ = std::move(resume);
      },
      asio::use_awaitable);
}

void wakeup::post_resume(boost::system::error_code error) {
  if (!waiter_) return;
  asio::post(*io_context_, bind_reserve([resume = std::exchange(waiter_, nullptr), error] mutable { resume(error); }));
}

void wakeup::notify() {
  post_resume({});
}

void wakeup::notify_now() {
  if (waiter_) std::exchange(waiter_, nullptr)({});
}

}  // namespace lastcall
