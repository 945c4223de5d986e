#include "server/handoff/handoff_protocol.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <new>
#include <string>
#include <utility>

namespace lastcall::handoff_protocol {
namespace {

// Both processes run on one host, so the fields have its byte order and its monotonic clock. No struct has padding.

enum class message_kind : std::uint32_t { greeting, offer, acknowledgement };

struct message_header {
  std::uint32_t protocol_version = version;
  message_kind kind = message_kind::greeting;
  std::uint64_t count = 0;
};

/// An offer has one record for each descriptor. `input_size` bytes follow each record.
struct connection_record {
  std::uint64_t listener_id = 0;
  time_point idle_since;
  os::ip_address peer;
  std::uint32_t input_size = 0;
  std::uint32_t has_sent_response = 0;
};

static_assert(sizeof(message_header) + os::max_descriptors_per_message * sizeof(connection_record) +
                  max_offer_input_size <=
              max_message_size);

template <class Value>
using value_bytes = std::array<char, sizeof(Value)>;

template <class Value>
void append_value(std::string& bytes, const Value& value) {
  bytes.append_range(std::bit_cast<value_bytes<Value>>(value));
}

/// Removes a `Value` from the front of `bytes`. Returns nullopt if `bytes` is too short.
template <class Value>
std::optional<Value> take_value(std::string_view& bytes) noexcept {
  value_bytes<Value> buffer{};
  if (bytes.size() < buffer.size()) return std::nullopt;
  std::copy_n(bytes.begin(), buffer.size(), buffer.begin());
  bytes.remove_prefix(buffer.size());
  return std::bit_cast<Value>(buffer);
}

/// Removes the header from `bytes`, and returns its count. Returns nullopt for another version or kind.
std::optional<std::uint64_t> take_header(std::string_view& bytes, message_kind expected_kind) noexcept {
  const auto header = take_value<message_header>(bytes);
  if (!header || header->protocol_version != version || header->kind != expected_kind) return std::nullopt;
  return header->count;
}

}  // namespace

bool send_greeting(int channel, const greeting& message) noexcept try {
  std::string bytes;
  append_value(bytes, message_header{.kind = message_kind::greeting, .count = message.connection_count});
  append_value(bytes, message.intervals);
  return os::send_descriptor_message(channel, bytes, {});
} catch (const std::bad_alloc&) {
  return false;
}

bool send_offer(int channel, std::span<const transferred_connection* const> connections) noexcept try {
  std::string bytes;
  std::vector<int> sockets;
  append_value(bytes, message_header{.kind = message_kind::offer, .count = connections.size()});
  for (const transferred_connection* offered : connections) {
    const connection_history& history = offered->history;
    append_value(bytes, connection_record{.listener_id = offered->listener_id,
                                          .idle_since = history.idle_since,
                                          .peer = offered->accepted.peer,
                                          .input_size = static_cast<std::uint32_t>(history.input.size()),
                                          .has_sent_response = history.has_sent_response ? 1U : 0U});
    bytes += history.input;
    sockets.push_back(offered->accepted.socket.get());
  }
  return os::send_descriptor_message(channel, bytes, sockets);
} catch (const std::bad_alloc&) {
  return false;
}

bool send_acknowledgement(int channel, std::size_t accepted_count) noexcept {
  const auto bytes = std::bit_cast<value_bytes<message_header>>(
      message_header{.kind = message_kind::acknowledgement, .count = accepted_count});
  return os::send_descriptor_message(channel, {bytes.data(), bytes.size()}, {});
}

std::optional<greeting> parse_greeting(std::string_view bytes) noexcept {
  const auto connection_count = take_header(bytes, message_kind::greeting);
  const auto intervals = take_value<reuse_intervals::snapshot>(bytes);
  if (!connection_count || !intervals) return std::nullopt;
  return greeting{.connection_count = *connection_count, .intervals = *intervals};
}

std::optional<std::vector<transferred_connection>> parse_offer(os::descriptor_message message) {
  std::string_view bytes = message.bytes;
  if (!take_header(bytes, message_kind::offer)) return std::nullopt;
  std::vector<transferred_connection> connections;
  connections.reserve(message.descriptors.size());
  for (os::descriptor& socket : message.descriptors) {
    const auto record = take_value<connection_record>(bytes);
    if (!record || record->input_size > bytes.size()) return std::nullopt;
    connections.push_back({.accepted = {.socket = std::move(socket), .peer = record->peer},
                           .listener_id = record->listener_id,
                           .history = {.idle_since = std::max(record->idle_since, time_point{}),
                                       .has_sent_response = record->has_sent_response != 0,
                                       .input = std::string{bytes.substr(0, record->input_size)}}});
    bytes.remove_prefix(record->input_size);
  }
  return connections;
}

std::expected<std::size_t, receive_error> receive_acknowledgement(int channel) noexcept {
  value_bytes<message_header> buffer{};
  const auto receive = [&] { return ::recv(channel, buffer.data(), buffer.size(), MSG_DONTWAIT); };
  ssize_t byte_count = receive();
  // A peer that closes with unread input causes this error once, ahead of the messages that it has sent.
  if (byte_count < 0 && errno == ECONNRESET) byte_count = receive();
  if (byte_count < 0) return std::unexpected{errno == EAGAIN ? receive_error::would_block : receive_error::closed};
  std::string_view bytes{buffer.data(), static_cast<std::size_t>(byte_count)};
  const auto accepted_count = take_header(bytes, message_kind::acknowledgement);
  if (!accepted_count) return std::unexpected{receive_error::closed};
  return *accepted_count;
}

}  // namespace lastcall::handoff_protocol
