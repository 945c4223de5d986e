#include "server/handoff/handoff_receiver.hpp"

#include <fcntl.h>
#include <sys/epoll.h>

#include <algorithm>
#include <climits>
#include <new>
#include <ranges>
#include <utility>

#include "server/handoff/handoff_protocol.hpp"

namespace lastcall {
namespace {

/// Grows the process's descriptor table to `count` entries in one step. In a process with threads, each doubling waits
/// for an RCU grace period, which takes tens of milliseconds.
void reserve_descriptor_table(int open_descriptor, std::size_t count) noexcept {
  const auto min_number = static_cast<int>(std::min<std::size_t>(count, INT_MAX));
  const os::descriptor duplicate{::fcntl(open_descriptor, F_DUPFD_CLOEXEC, min_number)};
}

}  // namespace

handoff_receiver::handoff_receiver(const server_context& server, event_loop& loop, shard_set& shards,
                                   os::descriptor channel)
    : server_{server},
      loop_{loop},
      shards_{shards},
      channel_{std::move(channel)},
      registration_{loop.get_poller().register_watcher(*this)} {
  if (!loop_.get_poller().update_epoll(EPOLL_CTL_ADD, channel_.get(), EPOLLIN, registration_)) close_channel();
}

handoff_receiver::~handoff_receiver() {
  close_channel();
  loop_.get_poller().unregister_watcher(registration_);
}

void handoff_receiver::close_channel() noexcept {
  if (!channel_) return;
  loop_.get_poller().update_epoll(EPOLL_CTL_DEL, channel_.get(), 0, registration_);
  channel_ = {};
}

void handoff_receiver::on_events(std::uint32_t /*events*/) {
  try {
    if (channel_ && !receive_message()) close_channel();
  } catch (const std::bad_alloc&) {
    close_channel();
  }
}

bool handoff_receiver::receive_message() {
  const std::size_t free_count = shards_.count_free_connections();
  auto message = os::receive_descriptor_message(channel_.get(), handoff_protocol::max_message_size, free_count);
  if (!message) return true;
  const auto greeting = handoff_protocol::parse_greeting(message->bytes);
  if (!greeting) return !server_.is_closing_connections() && accept_offer(std::move(*message), free_count);
  server_.reuse_intervals->merge(greeting->intervals);
  reserve_descriptor_table(channel_.get(),
                           shards_.count_connections() + std::min<std::size_t>(greeting->connection_count, free_count));
  return true;
}

bool handoff_receiver::accept_offer(os::descriptor_message message, std::size_t max_count) {
  auto connections = handoff_protocol::parse_offer(std::move(message));
  if (!connections) return false;
  const auto first_unknown = std::ranges::find_if(*connections, [this](const transferred_connection& offered) {
    return shards_.find_cleartext_listener(offered.listener_id) == nullptr;
  });
  const std::size_t accepted_count =
      std::min(static_cast<std::size_t>(first_unknown - connections->begin()), max_count);
  // The acknowledgement fails if the predecessor has withdrawn the offer, and it then still owns every connection.
  if (!handoff_protocol::send_acknowledgement(channel_.get(), accepted_count)) return false;
  for (transferred_connection& arrived : *connections | std::views::take(static_cast<std::ptrdiff_t>(accepted_count))) {
    shards_.select_shard(*shards_.find_cleartext_listener(arrived.listener_id))
        .adopt_socket(std::move(arrived.accepted), std::move(arrived.history));
  }
  return true;
}

}  // namespace lastcall
