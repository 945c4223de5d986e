#include "service/listeners.hpp"

#include <algorithm>
#include <stdexcept>
#include <string>
#include <utility>

#include "os/net/listener_url.hpp"

namespace lastcall {
namespace {

listener_scheme parse_socket_name(std::string_view name) noexcept {
  for (const listener_scheme scheme : {listener_scheme::cleartext, listener_scheme::tls}) {
    if (name == get_socket_name(scheme)) return scheme;
  }
  return listener_scheme::automatic;
}

/// Removes and returns the first socket of `passed` that satisfies `predicate`, or returns null.
std::unique_ptr<os::listener> take_passed_socket(std::vector<extra_listener>& passed, auto predicate) {
  const auto match = std::ranges::find_if(passed, predicate);
  if (match == passed.end()) return nullptr;
  std::unique_ptr<os::listener> socket = std::move(match->socket);
  passed.erase(match);
  return socket;
}

/// Takes the socket of `passed` that belongs to `url`, or binds a new one.
extra_listener open_extra_listener(const os::listener_url& url, std::vector<extra_listener>& passed) {
  const listener_scheme scheme = url.uses_tls ? listener_scheme::tls : listener_scheme::cleartext;
  const bool is_tcp = url.address.family() != AF_UNIX;
  auto socket = take_passed_socket(passed, [&](const extra_listener& candidate) {
    return candidate.socket->get_address().to_text() == url.address.to_text();
  });
  // The service manager may have bound another host than HOST. For port 0, only the name identifies the socket.
  if (!socket && is_tcp) {
    socket = take_passed_socket(passed, [&](const extra_listener& candidate) {
      const os::address& bound = candidate.socket->get_address();
      if (bound.family() == AF_UNIX) return false;
      return url.address.port() == 0 ? candidate.scheme == scheme : bound.port() == url.address.port();
    });
  }
  if (!socket) socket = std::make_unique<os::listener>(url.address);
  return {.socket = std::move(socket), .scheme = scheme};
}

}  // namespace

std::vector<os::listener*> listeners::list_public() const {
  std::vector<os::listener*> sockets{main.get()};
  for (const extra_listener& entry : extra) sockets.push_back(entry.socket.get());
  return sockets;
}

listeners open_listeners(const settings& options, const os::service_manager& manager) {
  listeners sockets;
  std::vector<extra_listener> passed;
  for (int descriptor_number = os::first_passed_socket; const std::string& name : manager.get_socket_names()) {
    auto socket = std::make_unique<os::listener>(os::descriptor{descriptor_number++});
    if (name != admin_socket_name) {
      passed.push_back({.socket = std::move(socket), .scheme = parse_socket_name(name)});
    } else if (std::exchange(sockets.admin, std::move(socket))) {
      throw std::runtime_error{"LISTEN_FDS has more than one socket named admin"};
    }
  }
  for (const std::string& text : options.extra_listeners) {
    const auto url = os::parse_listener_url(text, options.host.value());
    if (!url) throw std::runtime_error{"EXTRA_LISTENERS: " + url.error()};
    sockets.extra.push_back(open_extra_listener(*url, passed));
  }
  const listener_scheme main_scheme =
      options.tls.certificate.empty() ? listener_scheme::cleartext : listener_scheme::tls;
  for (const listener_scheme scheme : {listener_scheme::automatic, main_scheme}) {
    if (sockets.main) break;
    sockets.main = take_passed_socket(passed, [scheme](const extra_listener& entry) { return entry.scheme == scheme; });
  }
  for (extra_listener& remaining : passed) sockets.extra.push_back(std::move(remaining));

  const os::address main_address = os::address::parse(options.host.value(), options.port).value();
  if (!sockets.main) sockets.main = std::make_unique<os::listener>(main_address);
  if (!sockets.admin && options.admin_port) {
    const std::string host = main_address.family() == AF_UNIX ? "127.0.0.1" : *options.host;
    sockets.admin = std::make_unique<os::listener>(os::address::parse(host, *options.admin_port).value());
  }
  return sockets;
}

}  // namespace lastcall
