#include "os/net/descriptor_message.hpp"

#include <sys/socket.h>
#include <sys/uio.h>

#include <algorithm>
#include <array>
#include <cassert>
#include <cerrno>
#include <cstring>

namespace lastcall::os {
namespace {

/// A socket with SO_PASSCRED receives the sender's credentials ahead of the descriptors.
constexpr std::size_t get_control_size(std::size_t descriptor_count) noexcept {
  return CMSG_SPACE(sizeof(ucred)) + CMSG_SPACE(descriptor_count * sizeof(int));
}

using control_buffer = std::array<char, get_control_size(max_descriptors_per_message)>;

}  // namespace

bool send_descriptor_message(int socket, std::string_view bytes, std::span<const int> descriptors,
                             const address* destination) noexcept {
  assert(descriptors.size() <= max_descriptors_per_message);
  alignas(cmsghdr) control_buffer control{};
  iovec buffer{.iov_base = const_cast<char*>(bytes.data()), .iov_len = bytes.size()};
  msghdr message{.msg_iov = &buffer, .msg_iovlen = 1};
  if (destination != nullptr) {
    message.msg_name = const_cast<sockaddr*>(destination->data());
    message.msg_namelen = destination->size();
  }
  if (!descriptors.empty()) {
    const cmsghdr header{
        .cmsg_len = CMSG_LEN(descriptors.size_bytes()), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    std::memcpy(control.data(), &header, sizeof header);
    std::memcpy(&control[CMSG_LEN(0)], descriptors.data(), descriptors.size_bytes());
    message.msg_control = control.data();
    message.msg_controllen = CMSG_SPACE(descriptors.size_bytes());
  }
  return ::sendmsg(socket, &message, MSG_NOSIGNAL | MSG_DONTWAIT) >= 0;
}

std::optional<descriptor_message> receive_descriptor_message(int socket, std::size_t max_byte_count,
                                                             std::size_t max_descriptor_count) {
  const std::size_t control_size = get_control_size(std::min(max_descriptor_count, max_descriptors_per_message));
  // All memory is allocated first, because a later failure would leak the received descriptors.
  descriptor_message result{.bytes = std::string(max_byte_count, '\0')};
  result.descriptors.reserve(control_size / sizeof(int));
  alignas(cmsghdr) control_buffer control{};
  iovec buffer{.iov_base = result.bytes.data(), .iov_len = max_byte_count};
  msghdr message{.msg_iov = &buffer, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control_size};
  const ssize_t byte_count = ::recvmsg(socket, &message, MSG_CMSG_CLOEXEC | MSG_DONTWAIT);
  if (byte_count < 0) return errno == EAGAIN ? std::nullopt : std::optional{descriptor_message{}};

  for (cmsghdr* header = CMSG_FIRSTHDR(&message); header != nullptr; header = CMSG_NXTHDR(&message, header)) {
    if (header->cmsg_level != SOL_SOCKET || header->cmsg_type != SCM_RIGHTS) continue;
    for (std::size_t offset = 0; CMSG_LEN(offset + sizeof(int)) <= header->cmsg_len; offset += sizeof(int)) {
      int number = -1;
      std::memcpy(&number, CMSG_DATA(header) + offset, sizeof number);
      result.descriptors.emplace_back(number);
    }
  }
  result.bytes.resize((message.msg_flags & MSG_TRUNC) != 0 ? 0 : static_cast<std::size_t>(byte_count));
  return result;
}

}  // namespace lastcall::os
