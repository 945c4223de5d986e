#include "os/systemd/service_manager.hpp"

#include <algorithm>
#include <ranges>

#include <lastcall/core/from_text.hpp>

#include "os/net/socket.hpp"

namespace lastcall::os {

std::string format_timeout_extension(duration remaining) {
  const auto extension =
      std::chrono::floor<std::chrono::microseconds>(std::max(remaining, duration::zero())) + kill_margin;
  return "EXTEND_TIMEOUT_USEC=" + std::to_string(extension.count());
}

service_manager::service_manager(const variable_reader& read_variable) {
  const auto read_integer = [&](const std::string& name) {
    return read_variable(name).and_then(from_text<std::int64_t>::parse);
  };
  // LISTEN_PID is checked because the variables may have been set for an ancestor process.
  if (read_integer("LISTEN_PID") == ::getpid()) {
    const std::string names = read_variable("LISTEN_FDNAMES").value_or("");
    socket_names_ = names | std::views::split(':') | std::ranges::to<std::vector<std::string>>();
    socket_names_.resize(std::clamp<std::int64_t>(read_integer("LISTEN_FDS").value_or(0), 0, 1024));
  }
  address_ = address::parse("unix:" + read_variable("NOTIFY_SOCKET").value_or(""), 0);
  if (!address_) return;
  socket_ = descriptor{::socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
  if (read_integer("WATCHDOG_PID").value_or(::getpid()) == ::getpid()) {
    using std::chrono::microseconds;
    watchdog_timeout_ =
        std::clamp<microseconds>(microseconds{read_integer("WATCHDOG_USEC").value_or(0)}, {}, std::chrono::days{1});
  }
}

bool service_manager::try_notify(std::string_view message) const noexcept {
  if (!address_) return true;
  return ::sendto(socket_.get(), message.data(), message.size(), MSG_NOSIGNAL, address_->data(), address_->size()) >=
             0 ||
         errno != EAGAIN;
}

std::optional<int> service_manager::open_reply_channel() const noexcept {
  // With SO_PASSCRED, `connect` also binds the socket to an abstract name.
  const bool is_open = address_ && set_option(socket_.get(), SOL_SOCKET, SO_PASSCRED, 1) &&
                       ::connect(socket_.get(), address_->data(), address_->size()) == 0;
  return is_open ? std::optional{socket_.get()} : std::nullopt;
}

void service_manager::notify_with_retry(scheduler& event_scheduler, std::string message) {
  pending_messages_.push_back(std::move(message));
  if (pending_messages_.size() == 1) send_pending_messages(event_scheduler);
}

void service_manager::send_pending_messages(scheduler& event_scheduler) {
  while (!pending_messages_.empty() && try_notify(pending_messages_.front())) pending_messages_.pop_front();
  if (pending_messages_.empty()) return;
  event_scheduler.call_at(event_scheduler.now() + std::chrono::milliseconds{10},
                          [this, &event_scheduler] { send_pending_messages(event_scheduler); });
}

void service_manager::send_heartbeats(scheduler& event_scheduler, std::function<duration()> get_stall_time) const {
  if (watchdog_timeout_ == duration::zero()) return;
  const duration interval = std::min<duration>(watchdog_timeout_ / 4, std::chrono::seconds{1});
  if (get_stall_time() < interval) notify("WATCHDOG=1");
  event_scheduler.call_at(event_scheduler.now() + interval,
                          [this, &event_scheduler, callback = std::move(get_stall_time)] mutable {
                            send_heartbeats(event_scheduler, std::move(callback));
                          });
}

}  // namespace lastcall::os
