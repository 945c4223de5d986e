// The input is a split seed, followed by a message. The message is used in three ways: as a request to the real control
// server, as the result of a restart, and as the response of a mock server to the real client.

#include "supervisor/control.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <mutex>
#include <utility>

#include "fuzz.hpp"
#include "os/net/blocking_socket.hpp"

namespace lastcall::fuzz {
namespace {

constexpr std::size_t max_control_message_bytes = 4096;
/// The request for each `control_command`. The server's handler responds with it.
constexpr auto command_requests = std::to_array<std::string_view>({"rollback\n", "status\n", "stop\n"});

os::address make_abstract_address(std::string_view role) {
  return os::address::parse("unix:@lastcall-fuzz/" + std::to_string(::getpid()) + '/' + std::string{role}, 0).value();
}

/// A real control server, and a mock server that responds with arbitrary bytes.
class control_servers {
 public:
  void set_next_result(cli::restart_result result) {
    const std::scoped_lock lock{mutex_};
    result_ = std::move(result);
    restart_count_ = 0;
  }

  [[nodiscard]] int get_restart_count() const {
    const std::scoped_lock lock{mutex_};
    return restart_count_;
  }

  const os::address real_address = make_abstract_address("real");
  const os::address mock_address = make_abstract_address("mock");

 private:
  void restart(cli::restart_request request) {
    const std::scoped_lock lock{mutex_};
    ++restart_count_;
    request.on_result(result_);
  }

  void serve_mock_client() {
    const os::blocking_socket client{std::move(listener_.accept().value().socket), never};
    require_equal(client.read_to_end(max_control_message_bytes), "restart\n", "the client requests a restart");
    const std::scoped_lock lock{mutex_};
    client.send(result_.message);
  }

  mutable std::mutex mutex_;
  cli::restart_result result_;
  int restart_count_ = 0;
  cli::control_server server_{
      real_address, [this](cli::restart_request request) { restart(std::move(request)); },
      [](cli::control_command command, cli::result_handler on_result) {
        on_result({.succeeded = true, .message = std::string{command_requests.at(std::to_underlying(command))}});
      }};
  os::listener listener_{mock_address};
  os::input_thread thread_{listener_.get(), [this] { serve_mock_client(); }};
};

}  // namespace

void fuzz_control(std::string_view input) {
  static control_servers servers;
  const std::uint8_t seed = consume_byte(input);
  const bool succeeded = seed < 128;
  const std::string status_prefix = succeeded ? "ok: " : "failed: ";
  const std::string message{input};

  servers.set_next_result({.succeeded = succeeded, .message = message});
  const os::blocking_socket client{servers.real_address, never};
  for (const std::string_view chunk : split_into_chunks(input.substr(0, 64), seed)) client.send(chunk);
  client.send(input.substr(std::min<std::size_t>(64, input.size())));
  client.half_close();
  const bool is_valid_request = input == "restart\n" || input == "restart wait\n";
  const std::string other_response =
      std::ranges::contains(command_requests, input) ? "ok: " + message : "failed: bad request";
  require_equal(client.read_to_end(std::string::npos), is_valid_request ? status_prefix + message : other_response,
                "every request has the expected response");
  require(servers.get_restart_count() == (is_valid_request ? 1 : 0), "only the exact request restarts");

  const cli::restart_result received = cli::request_restart(servers.real_address);
  require(received.succeeded == succeeded, "the message does not change the result");
  require_equal(received.message, input.substr(0, max_control_message_bytes - status_prefix.size()),
                "the client receives the message");
  require(cli::request_restart(servers.mock_address).succeeded == input.starts_with("ok: "),
          "only the prefix \"ok: \" means success");
}

}  // namespace lastcall::fuzz
