#include "client/call/resolver.hpp"

#include <netdb.h>

#include <cstring>
#include <exception>
#include <expected>
#include <stdexcept>
#include <thread>
#include <utility>

#include <lastcall/core/step.hpp>

namespace lastcall::http_client {
namespace {

using lookup_result = std::expected<std::vector<os::address>, std::string>;

lookup_result query_system_resolver(const std::string& host, std::uint16_t port) {
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_family = AF_UNSPEC, .ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (const int error = ::getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &first)) {
    return std::unexpected{::gai_strerror(error)};
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> list{first, ::freeaddrinfo};
  std::vector<os::address> addresses;
  for (const addrinfo* item = list.get(); item != nullptr; item = item->ai_next) {
    std::memcpy(addresses.emplace_back().data(), item->ai_addr, item->ai_addrlen);
  }
  return addresses;
}

lookup_result resolve_host(const resolver::resolve_function& resolve, const std::string& host, std::uint16_t port) try {
  if (!resolve) return query_system_resolver(host, port);
  std::vector<os::address> addresses;
  for (const std::string& text : resolve(host)) {
    const auto address = os::address::parse(text, port);
    if (!address) return std::unexpected{"client_options::resolve returned a value that is not an IP address"};
    addresses.push_back(*address);
  }
  return addresses;
} catch (...) {
  return std::unexpected{get_exception_message(std::current_exception())};
}

void complete_lookup(host_lookup& lookup, lookup_result result) {
  lookup.completed_at = clock::now();
  lookup.waiters.wake_first();
  if (result && !result->empty()) {
    lookup.addresses = std::move(*result);
  } else {
    lookup.error = result ? "it has no address" : std::move(result.error());
  }
}

}  // namespace

std::shared_ptr<host_lookup> resolver::start_lookup(const origin& server) {
  auto lookup = std::make_shared<host_lookup>();
  lookup->host = server.host;
  lookup->port = server.port;
  // `address::parse` maps "localhost" to IPv4 only, but a server may listen on IPv6 only.
  const std::string& name = server.is_unix_socket() ? server.text : server.host;
  if (const auto address = os::address::parse(name, server.port); address && name != "localhost") {
    complete_lookup(*lookup, std::vector{*address});
  } else {
    queued_lookups_.push_back(lookup);
    start_queued_lookups();
  }
  return lookup;
}

void resolver::start_queued_lookups() {
  while (!queued_lookups_.empty() && thread_count_ < max_thread_count) {
    const auto lookup = queued_lookups_.front().lock();
    queued_lookups_.pop_front();
    if (!lookup) continue;
    try {
      start_thread(lookup);
    } catch (const std::exception& error) {
      complete_lookup(*lookup, std::unexpected{error.what()});
    }
  }
}

void resolver::start_thread(const std::shared_ptr<host_lookup>& lookup) {
  auto on_result = [weak_self = weak_from_this(), weak_lookup = std::weak_ptr{lookup}](lookup_result result) {
    const auto self = weak_self.lock();
    if (!self) return;
    --self->thread_count_;
    if (const auto pending = weak_lookup.lock()) complete_lookup(*pending, std::move(result));
    self->start_queued_lookups();
  };
  std::thread{[mailbox = mailbox_, resolve = resolve_, host = lookup->host, port = lookup->port,
               callback = std::move(on_result)] {
    mailbox->try_post(
        [callback, outcome = resolve_host(resolve, host, port)] mutable { callback(std::move(outcome)); });
  }}.detach();
  ++thread_count_;
}

}  // namespace lastcall::http_client
