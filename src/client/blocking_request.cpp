#include "client/blocking_request.hpp"

#include <stdexcept>
#include <utility>

namespace lastcall::http_client {

blocking_request::blocking_request(const request_message& message, const request_options& options)
    : blocking_request{format_request(message), message.method == "HEAD", options} {}

blocking_request::blocking_request(std::string_view request_bytes, bool is_head_request, const request_options& options)
    : stream_{options.address, options.deadline, options.cancel_descriptor},
      discards_body_{options.discards_body},
      waits_for_close_{options.waits_for_close} {
  reader_.get_parser().begin_response(is_head_request);
  if (options.uses_tls) {
    tls_session& tls = tls_.emplace();
    perform_handshake(tls);
    tls.encrypt(request_bytes);
    stream_.send(tls.take_output());
  } else {
    stream_.send(request_bytes);
  }
}

void blocking_request::perform_handshake(tls_session& tls) {
  while (!tls.advance_handshake()) {
    stream_.send(tls.take_output());
    bool has_input = false;
    stream_.read_chunks([&](std::string_view records) {
      tls.add_input(records);
      has_input = true;
      return false;
    });
    if (!has_input) throw std::runtime_error{"TLS failed: the server closed the connection during the handshake"};
  }
}

bool blocking_request::consume_input(std::string_view bytes) {
  if (!tls_) return consume_plaintext(bytes);
  tls_->add_input(bytes);
  // Each record is parsed before the next is decrypted, so an alert that follows a complete response is never read.
  std::string plaintext;
  while (true) {
    const bool is_open = tls_->decrypt_record(plaintext);
    if (!is_open) return false;
    if (plaintext.empty()) break;
    if (!consume_plaintext(plaintext)) return false;
  }
  stream_.send(tls_->take_output());  // A renegotiation or a key update needs a reply.
  return true;
}

bool blocking_request::consume_plaintext(std::string_view bytes) {
  if (!reader_.get_framing().done) reader_.consume(bytes, body_);
  if (discards_body_) discarded_size_ += std::exchange(body_, {}).size();
  return waits_for_close_ || !reader_.get_framing().done;
}

received_response blocking_request::receive_response() {
  try {
    stream_.read_chunks([this](std::string_view bytes) { return consume_input(bytes); });
  } catch (const http::invalid_response&) {
    throw std::runtime_error{"the response is not HTTP/1"};
  }
  const http::response_framing& framing = reader_.get_framing();
  if (!framing.done && !framing.ends_with_connection()) {
    const bool has_begun = framing.has_head || reader_.has_unparsed_input();
    throw std::runtime_error{has_begun ? "the response is truncated" : "closed with no response"};
  }
  received_response result{.message = reader_.get_parser().take_head(), .body_size = discarded_size_ + body_.size()};
  result.message.body() = std::move(body_);
  return result;
}

}  // namespace lastcall::http_client
