#include "server/request/request_recorder.hpp"

#include <array>
#include <bit>
#include <chrono>
#include <new>
#include <string_view>

#include <boost/container/static_vector.hpp>

#include <lastcall/core/step.hpp>

#include "http/message/syntax.hpp"

namespace lastcall {
namespace {

constexpr std::string_view request_id_header = "X-Request-Id";

using request_id_digits = std::array<char, 16>;

/// Returns a word whose bytes are the last eight hexadecimal digits of `number`.
std::uint64_t format_hex_digits(std::uint64_t number) noexcept {
  constexpr std::uint64_t each_byte = 0x0101'0101'0101'0101;
  std::uint64_t digits = number & 0xFFFF'FFFF;
  digits = (digits | (digits << 16U)) & 0x0000'FFFF'0000'FFFF;
  digits = (digits | (digits << 8U)) & 0x00FF'00FF'00FF'00FF;
  digits = (digits | (digits << 4U)) & (0x0F * each_byte);
  const std::uint64_t letters = ((digits + 6 * each_byte) >> 4U) & each_byte;  // A byte is 1 if its digit exceeds 9.
  const std::uint64_t text = digits + '0' * each_byte + letters * ('a' - '9' - 1);
  return std::endian::native == std::endian::little ? std::byteswap(text) : text;
}

/// Returns the client's own id if it is acceptable. Otherwise it writes `serial` to `digits` and returns those.
std::string_view select_request_id(const request& incoming, std::uint64_t serial, request_id_digits& digits) noexcept {
  constexpr std::size_t max_id_length = 128;
  const std::string_view client_id = incoming.header(request_id_header).value_or("");
  if (client_id.size() <= max_id_length && http::is_token(client_id)) return client_id;
  digits = std::bit_cast<request_id_digits>(std::array{format_hex_digits(serial >> 32U), format_hex_digits(serial)});
  return std::string_view{digits};
}

}  // namespace

std::string request_recorder::get_request_id(const request& incoming) const {
  request_id_digits digits{};
  return std::string{select_request_id(incoming, serial_, digits)};
}

void request_recorder::record_cut(const route* target) {
  if (outcome_ == request_outcome::cut) return;
  set_outcome(request_outcome::cut);
  if (server_.get_phase() < phase::lame_duck) return server_.lifecycle.get_work_tracker()->count_cut_before_stop(1);
  server_.lifecycle.get_work_tracker()->record_cut(
      {.name = target != nullptr ? target->name : "unfinished request", .age = clock::now() - opened_at_});
}

void request_recorder::log_failure(const request& incoming, const route& target, std::string reason) const {
  write_failure(incoming, target, {{"error", std::move(reason)}});
}

void request_recorder::log_failure(const request& incoming, const route& target,
                                   const std::exception_ptr& failure) const {
  write_failure(incoming, target, describe_exception(failure));
}

void request_recorder::write_failure(const request& incoming, const route& target, const log_fields& details) const {
  log_fields fields{{"route", target.name}};
  fields.append_range(details);
  fields.emplace_back("id", get_request_id(incoming));
  server_.lifecycle.log({.level = log_level::error, .message = "request failed", .fields = std::move(fields)});
}

[[gnu::noinline]] void request_recorder::record_response(const request& incoming, const route* target,
                                                         response& outgoing, int status) {
  record_status(target, status);
  if (!needs_access_log(target)) return;
  request_id_digits digits{};
  outgoing.set_header(request_id_header, select_request_id(incoming, serial_, digits));
}

void request_recorder::record_status(const route* target, int status) {
  status_ = status;
  if (!server_.has_metrics) return;
  const std::size_t route_index = target != nullptr ? target->index : route_table::unmatched_index;
  statistics_.responses.record_response(route_index, status, clock::now() - opened_at_);
}

bool request_recorder::needs_access_log(const route* target) const noexcept {
  return server_.access_log && (target == nullptr || !target->is_probe());
}

[[gnu::noinline]] void request_recorder::record_access(const request& incoming, const route* target,
                                                       const detail::request_values& values,
                                                       const detail::request_values& later_values) noexcept try {
  if (status_ == 0) {
    if (target == nullptr) return;  // The client disconnected before it completed the head.
    record_status(target, client_closed_status);
  }
  if (!needs_access_log(target) || !server_.lifecycle.logs_at(log_level::info)) return;
  const auto elapsed = std::chrono::round<std::chrono::microseconds>(clock::now() - opened_at_);
  request_id_digits digits{};
  const std::string peer = incoming.peer();
  boost::container::static_vector<os::log_field_view, 9> fields;
  fields.push_back({"id", select_request_id(incoming, serial_, digits)});
  if (target != nullptr) {
    fields.push_back({"method", incoming.method()});
    fields.push_back({"path", incoming.path()});
    fields.push_back({"route", incoming.pattern()});
  }
  fields.push_back({"status", status_});
  fields.push_back({"us", elapsed.count()});
  fields.push_back({"peer", std::string_view{peer}});
  fields.push_back({"scheme", incoming.scheme()});
  if (outcome_ == request_outcome::cut) fields.push_back({"cut", true});
  log_fields user_fields;
  if (!values.empty()) detail::append_log_fields(values, user_fields);
  if (!later_values.empty()) detail::append_log_fields(later_values, user_fields);
  statistics_.access_log.write(
      {.message = "request", .leading_fields = {fields.data(), fields.size()}, .fields = user_fields});
} catch (const std::bad_alloc&) {
  if (needs_access_log(target)) statistics_.access_log.count_allocation_failure();
}

}  // namespace lastcall
