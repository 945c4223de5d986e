// The part of `acceptor` that accepts connections while the service runs.

#include "server/acceptor.hpp"

#include <sys/epoll.h>

#include <algorithm>
#include <array>
#include <cassert>
#include <cerrno>
#include <climits>
#include <utility>

#include "os/net/socket.hpp"

namespace lastcall {

acceptor::acceptor(const server_context& server, event_loop& loop, shard_set& shards,
                   std::unique_ptr<os::listener> listener)
    : server_{server},
      loop_{loop},
      shards_{shards},
      listener_{std::move(listener)},
      address_{listener_->get_address()},
      registration_{loop.get_poller().register_watcher(*this)} {
  // Accepted sockets inherit this option. It ends a connection to an unreachable peer even if the send buffer has
  // space.
  const auto write_timeout = std::chrono::ceil<std::chrono::milliseconds>(
      std::min<duration>(server.limits.write_timeout, std::chrono::milliseconds{INT_MAX}));
  os::set_option(listener_->get(), IPPROTO_TCP, TCP_USER_TIMEOUT, static_cast<int>(write_timeout.count()));
  set_watching(!listener_->is_shared());
}

std::size_t acceptor::get_queued_count() const {
  const std::scoped_lock lock{listener_mutex_};
  return listener_ && !listener_->is_shared() ? listener_->count_queued_connections() : 0;
}

void acceptor::update_accepting() {
  loop_.post([this] {
    if (server_.get_phase() < phase::last_call) set_watching(!server_.is_standby());
  });
}

void acceptor::set_watching(bool should_watch) {
  if (!listener_ || is_watching_ == should_watch) return;
  is_watching_ = should_watch;
  const int operation = should_watch ? EPOLL_CTL_ADD : EPOLL_CTL_DEL;
  const bool has_succeeded = loop_.get_poller().update_epoll(operation, listener_->get(), EPOLLIN, registration_);
  os::check_syscall(has_succeeded ? 0 : -1, "epoll_ctl for the listening socket");
}

void acceptor::on_events(std::uint32_t /*events*/) {
  // An `accept` that fails with EAGAIN has already allocated a socket, so querying the queue length is cheaper. A
  // connection that arrives later causes a new event.
  const std::size_t queued_count =
      std::clamp<std::size_t>(listener_->get_queue_length().value_or(batch_size), 1, batch_size);
  const batch_result result = accept_batch(queued_count);
  if (result == batch_result::at_capacity) handle_overload();
}

acceptor::batch_result acceptor::accept_batch(std::size_t max_count) {
  assert(loop_.is_current());
  for (std::size_t count = 0; count < max_count; ++count) {
    // From last call on, the limit does not apply: the accept queue is bounded, and its connections would be reset.
    const bool is_at_limit = server_.get_phase() < phase::last_call && shards_.count_free_connections() == 0;
    if (is_at_limit) return count == 0 ? batch_result::at_capacity : batch_result::more_queued;

    auto accepted = listener_->accept();
    if (accepted) {
      shards_.select_shard(server_).adopt_socket(std::move(*accepted));
    } else if (accepted.error() == EAGAIN) {
      return batch_result::queue_empty;
    } else if (std::ranges::contains(std::array{EMFILE, ENFILE, ENOBUFS, ENOMEM}, accepted.error())) {
      return batch_result::at_capacity;
    }
  }
  return batch_result::more_queued;
}

void acceptor::handle_overload() {
  constexpr std::chrono::seconds warning_interval{10};
  const std::size_t shed_count = 1 + listener_->count_queued_connections() / server_.loop_count;
  for (shard& loop_shard : shards_) loop_shard.shed_connections(shed_count);
  retry_timer_.set(loop_.get_io_context(), clock::now() + retry_delay, [this] { set_watching(!server_.is_standby()); });
  set_watching(false);
  const time_point now = clock::now();
  if (now < next_warning_time_) return;
  next_warning_time_ = now + warning_interval;
  server_.lifecycle.log(
      {.level = log_level::warning,
       .message = "out of connections, descriptors or memory for connections: new clients wait in the queue",
       .fields = {{"max_connections", static_cast<std::int64_t>(shards_.get_max_connections())}}});
}

}  // namespace lastcall
