#include "os/systemd/notification_socket.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <format>
#include <optional>
#include <random>
#include <utility>

#include "os/net/descriptor_message.hpp"
#include "os/net/socket.hpp"

namespace lastcall::os {
namespace {

bool is_child_process(pid_t process) noexcept {
  siginfo_t ignored{};
  return process > 0 && ::waitid(P_PID, static_cast<id_t>(process), &ignored, WEXITED | WNOHANG | WNOWAIT) == 0;
}

/// Returns nullopt if no datagram is queued. `sender` is 0 if the kernel does not report it.
std::optional<notification> receive_notification(int socket) {
  notification result;
  std::array<char, 4096> text{};
  // With space for the credentials only, the kernel closes any descriptors that were sent along.
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(ucred))> control{};
  iovec buffer{.iov_base = text.data(), .iov_len = text.size()};
  msghdr message{.msg_name = result.reply_address.data(),
                 .msg_namelen = sizeof(sockaddr_storage),
                 .msg_iov = &buffer,
                 .msg_iovlen = 1,
                 .msg_control = control.data(),
                 .msg_controllen = control.size()};
  const ssize_t size = ::recvmsg(socket, &message, MSG_CMSG_CLOEXEC);
  if (size < 0) return std::nullopt;
  result.text.assign(text.data(), static_cast<std::size_t>(size));
  if (const cmsghdr* header = CMSG_FIRSTHDR(&message); header != nullptr && header->cmsg_type == SCM_CREDENTIALS) {
    ucred credentials{};
    std::memcpy(&credentials, CMSG_DATA(header), sizeof credentials);
    result.sender = credentials.pid;
  }
  return result;
}

}  // namespace

notification_socket::notification_socket() : socket_{::socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)} {
  const std::string context = "cannot create the notification socket";
  set_option(check_syscall(get(), context), SOL_SOCKET, SO_PASSCRED, 1);
  // gVisor cannot assign an abstract name by itself. A random one cannot be taken in advance by another process.
  const std::string name = std::format("unix:@lastcall/notify/{}-{:x}", ::getpid(), std::random_device{}());
  const address local_address = address::parse(name, 0).value();
  check_syscall(::bind(get(), local_address.data(), local_address.size()), context);
}

std::string notification_socket::get_name() const {
  return address::from_socket(get()).host();
}

bool notification_socket::read_available() {
  constexpr int max_batch_size = 1024;  // Exceeds the kernel's queue limit, yet bounds the loop in a flood.
  const std::scoped_lock lock{mutex_};
  for (int count = 0; count < max_batch_size; ++count) {
    auto next = receive_notification(get());
    if (!next) break;
    if (next->sender <= 0) continue;
    const pid_t session = ::getsid(next->sender);
    next->session = session < 0 ? next->sender : session;
    // gVisor reports the id of the sending thread in place of that of its process.
    if (::tgkill(next->session, next->sender, 0) == 0) next->sender = next->session;
    // A child's last notification can be read after it has been reaped, or while it is.
    if (is_child_process(session) || ::getsid(next->sender) < 0) queue_.push_back(std::move(*next));
  }
  return !queue_.empty();
}

std::vector<notification> notification_socket::take_all() {
  read_available();
  const std::scoped_lock lock{mutex_};
  return std::exchange(queue_, {});
}

bool notification_socket::send_reply(const address& child, std::string_view text,
                                     std::span<const int> descriptors) const noexcept {
  return send_descriptor_message(get(), text, descriptors, &child);
}

}  // namespace lastcall::os
