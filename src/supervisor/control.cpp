#include "supervisor/control.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <format>
#include <utility>

#include "os/net/blocking_socket.hpp"

namespace lastcall::cli {
namespace {

// Each side sends one message and closes its end. A response is a prefix followed by a human-readable message.
constexpr std::string_view restart_message = "restart\n";
constexpr std::string_view restart_and_wait_message = "restart wait\n";
/// The messages of `control_command`, in its order.
constexpr std::array<std::string_view, 3> command_messages{"rollback\n", "status\n", "stop\n"};
constexpr std::string_view success_prefix = "ok: ";
constexpr std::string_view failure_prefix = "failed: ";
constexpr std::size_t max_message_size = 4096;
constexpr std::size_t max_status_size = std::size_t{4} << 20U;
constexpr duration control_timeout = std::chrono::seconds{2};

void send_result(os::blocking_socket& client, const restart_result& result) {
  client.set_deadline(clock::now() + control_timeout);
  try {
    client.send(std::format("{}{}", result.succeeded ? success_prefix : failure_prefix, result.message));
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): the client has stopped waiting.
  }
}

restart_result exchange_messages(const os::address& address, std::string_view request, std::size_t max_response_size,
                                 time_point deadline) {
  os::blocking_socket server = [&] {
    try {
      return os::blocking_socket{address, deadline};
    } catch (const std::system_error& error) {
      throw std::runtime_error{
          std::format("{}; give the same PORT, HOST or CONTROL_SOCKET as to lastcall run", error.what())};
    }
  }();
  if (const uid_t owner = server.get_peer_uid(); owner != ::geteuid() && ::geteuid() != 0) {
    throw std::runtime_error{std::format("only the owner (user {}) or root may control this service", owner)};
  }
  server.send(request);
  server.half_close();
  const std::string text = server.read_to_end(max_response_size);
  if (text.starts_with(success_prefix)) return {.succeeded = true, .message = text.substr(success_prefix.size())};
  return {.message = text.starts_with(failure_prefix) ? text.substr(failure_prefix.size())
                                                      : "the supervisor ended before it responded"};
}

}  // namespace

std::optional<os::address> read_control_setting(detail::setting_source& source) {
  const auto path = source.read<std::string>(
      "CONTROL_SOCKET", "Path of the supervisor's control socket; auto is an abstract socket named after the port",
      "auto");
  if (!path) return std::nullopt;
  const auto address = os::address::parse("unix:" + *path, 0);
  if (!address) source.add_error("CONTROL_SOCKET must be a path of under 108 bytes");
  return address;
}

os::address get_default_control_address(const os::address& service) {
  std::string name = std::to_string(service.port());
  if (service.family() == AF_UNIX) {
    // The name is a hash, because the path itself could exceed the size of `sun_path`.
    const std::filesystem::path path = service.host();
    name = std::format("{:x}", hash_value(service.host().starts_with('@') ? path : absolute(path).lexically_normal()));
  }
  return os::address::parse("unix:@lastcall/" + name, 0).value();
}

control_server::control_server(const os::address& address, std::function<void(restart_request)> on_restart,
                               command_handler on_command) try
    : listener_{address},
      on_restart_{std::move(on_restart)},
      on_command_{std::move(on_command)},
      thread_{listener_.get(), [this] { serve_connection(); }} {
  if (!address.host().starts_with('@')) ::chmod(address.host().c_str(), S_IRUSR | S_IWUSR);
} catch (const std::system_error& error) {
  throw std::runtime_error{std::format("{}; set CONTROL_SOCKET to an unused path", error.what())};
}

void control_server::serve_connection() {
  auto accepted = listener_.accept();
  if (!accepted) {
    // After an error such as EMFILE the socket stays readable, so sleep to avoid a busy loop.
    if (accepted.error() != EAGAIN) std::this_thread::sleep_for(std::chrono::milliseconds{10});
    return;
  }
  os::blocking_socket client{std::move(accepted->socket), clock::now() + control_timeout};
  std::string message;
  try {
    // Close another user's connection without reading it, so that it cannot delay the owner's request.
    if (const uid_t user = client.get_peer_uid(); user != ::geteuid() && user != 0) return;
    message = client.read_to_end(max_message_size);
  } catch (const std::system_error&) {
    return;
  }
  result_handler on_result = [connection = std::move(client)](const restart_result& result) mutable {
    send_result(connection, result);
  };
  const auto index = std::ranges::distance(command_messages.begin(), std::ranges::find(command_messages, message));
  if (message == restart_message || message == restart_and_wait_message) {
    using enum restart_completion;
    on_restart_({.on_result = std::move(on_result),
                 .completion = message == restart_message ? old_stopped_accepting : old_exited});
  } else if (index < std::ssize(command_messages) && on_command_) {
    on_command_(static_cast<control_command>(index), std::move(on_result));
  } else {
    on_result({.message = "bad request"});
  }
}

restart_result request_restart(const os::address& address, restart_completion completion) {
  const bool waits_for_exit = completion == restart_completion::old_exited;
  return exchange_messages(address, waits_for_exit ? restart_and_wait_message : restart_message, max_message_size,
                           never);
}

restart_result send_control_command(const os::address& address, control_command command, time_point deadline) {
  return exchange_messages(address, command_messages.at(std::to_underlying(command)), max_status_size, deadline);
}

}  // namespace lastcall::cli
