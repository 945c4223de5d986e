#pragma once

#include <cstddef>
#include <list>
#include <memory>
#include <string>
#include <vector>

#include <boost/asio/redirect_error.hpp>
#include <boost/asio/steady_timer.hpp>

#include "connection.hpp"

namespace postgres {

/// The connections of one event loop. It needs no lock, and opens connections on demand, including after an outage.
class pool {
  struct lease_deleter {
    pool* owner = nullptr;
    void operator()(connection* leased) const { owner->release(std::unique_ptr<connection>{leased}); }
  };

 public:
  /// If a lease is released inside a transaction, its connection is closed and the server rolls back.
  using lease = std::unique_ptr<connection, lease_deleter>;

  pool(lc::asio::any_io_executor loop, std::string url, std::size_t size)
      : loop_{std::move(loop)}, url_{std::move(url)}, max_size_{size} {}
  pool(const pool&) = delete;
  pool& operator=(const pool&) = delete;

  /// Returns a connection, waiting in FIFO order while all are leased. Throws `unreachable`.
  lc::task<lease> acquire() {
    if (leased_count_ < max_size_) {
      ++leased_count_;
    } else {
      co_await wait_for_lease();
    }
    while (!idle_.empty()) {
      auto last = std::move(idle_.back());
      idle_.pop_back();
      if (!last->is_closed_by_server()) co_return lease{last.release(), {this}};
    }
    lease new_lease{new connection{loop_}, {this}};
    co_await new_lease->open(url_);
    co_return new_lease;
  }

  lc::task<rows> run(statement query, std::vector<std::string> parameters = {}) {
    const lease session = co_await acquire();
    co_return co_await session->run(query, std::move(parameters));
  }

 private:
  lc::task<> wait_for_lease() {
    lc::asio::steady_timer timer{loop_, lc::never};
    const auto position = waiters_.insert(waiters_.end(), &timer);
    boost::system::error_code error;
    co_await timer.async_wait(lc::asio::redirect_error(lc::asio::use_awaitable, error));
    if (timer.expiry() != lc::never) co_return;
    waiters_.erase(position);
    throw boost::system::system_error{error};
  }

  void release(std::unique_ptr<connection> leased) {
    if (leased->is_reusable()) idle_.push_back(std::move(leased));
    if (waiters_.empty()) {
      --leased_count_;
    } else {
      waiters_.front()->expires_at(lc::time_point::min());  // The slot passes directly to the oldest waiter.
      waiters_.pop_front();
    }
  }

  lc::asio::any_io_executor loop_;
  std::string url_;
  std::size_t max_size_;
  std::size_t leased_count_ = 0;
  std::vector<std::unique_ptr<connection>> idle_;
  std::list<lc::asio::steady_timer*> waiters_;
};

}  // namespace postgres
