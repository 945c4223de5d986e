#include "drill/clients/http1_client.hpp"

#include <cassert>
#include <utility>

#include "drill/clients/request_host.hpp"

namespace lastcall::drill {

http1_client::http1_client(simulated_network& network, request_message request)
    : client_connection{network},
      is_head_request_{request.method == "HEAD"},
      uses_keep_alive_{request.keep_alive},
      request_bytes_{http_client::format_request(normalize_host(std::move(request), network.service_address))} {}

void http1_client::send_request(request_part part) {
  assert(!has_pending_request());
  // A real client notices a close that has already arrived, and opens a new connection without losing the request.
  read_available();
  record_ = &network_.add_request(client_index_);
  reader_ = {};
  reader_.get_parser().begin_response(is_head_request_);
  sent_size_ = get_part_size(part);
  if (!is_open()) return send_on_new_connection();
  ++reuse_count_;
  request_offset_ = get_written_size();
  arrival_time_ = clock::now() + network_.round_trip_time;
  send_delayed(request_bytes_.substr(0, sent_size_));
}

std::size_t http1_client::get_part_size(request_part part) const noexcept {
  if (part == request_part::half_of_head) return request_bytes_.find("\r\n\r\n") / 2;
  return part == request_part::whole ? request_bytes_.size() : request_bytes_.size() - 1;
}

void http1_client::send_on_new_connection() {
  request_offset_ = 0;
  arrival_time_.reset();
  open(request_bytes_.substr(0, sent_size_));
}

bool http1_client::send_remainder() {
  if (!has_pending_request() || sent_size_ == request_bytes_.size()) return false;
  send_delayed(request_bytes_.substr(sent_size_));
  sent_size_ = request_bytes_.size();
  return true;
}

void http1_client::hold_idle() {
  assert(mode_ == client_mode::normal && !has_pending_request());
  record_ = &network_.add_request(client_index_);
  mode_ = client_mode::idle;
  if (!is_open()) open("");
}

bool http1_client::is_expecting_response() const noexcept {
  return has_pending_request() && mode_ != client_mode::idle && get_written_request_size() > 0;
}

bool http1_client::can_reuse_connection() const noexcept {
  return uses_keep_alive_ && reader_.get_framing().keep_alive && get_written_request_size() == request_bytes_.size();
}

void http1_client::handle_input(std::string_view bytes) {
  if (!is_expecting_response()) {
    if (mode_ == client_mode::stalled) return;
    // An unsolicited response, such as a 408, announces a close.
    close();
    return handle_disconnect(disconnect_cause::peer_closed);
  }
  const bool had_response_head = has_response_head();
  std::string body;
  try {
    reader_.consume(bytes, body);
  } catch (const http::invalid_response&) {
    close();
    return end_request(request_outcome::lost, end_reason::malformed_response);
  }
  if (!had_response_head && has_response_head()) {
    response_head_ = reader_.get_parser().take_head();
    record_->status = response_head_.status();
  }
  if (!body.empty()) handle_body(body);
  if (!has_pending_request() || !reader_.get_framing().done) return;
  if (mode_ != client_mode::stalled && !can_reuse_connection()) close();
  complete_response();
}

void http1_client::complete_response() {
  if (const auto error = get_body_error()) return end_request(request_outcome::lost, *error);
  record_->set_outcome_from_status();
  if (mode_ == client_mode::stalled && record_->outcome != request_outcome::answered) {
    record_->outcome = request_outcome::uncounted;
  }
  handle_request_end();
}

void http1_client::handle_disconnect(disconnect_cause cause) {
  if (!has_pending_request()) return;
  if (mode_ != client_mode::normal) return end_request(request_outcome::uncounted, "");
  if (get_written_request_size() == 0 && cause != disconnect_cause::aborted) {
    if (!arrival_time_) return end_request(request_outcome::turned_away, end_reason::refused);
    if (clock::now() < *arrival_time_) return end_request(request_outcome::lost, end_reason::closed_in_transit);
    // The drill wrote late. A punctual write might have preceded the close, so the request counts as not yet sent.
    return send_on_new_connection();
  }
  if (cause == disconnect_cause::peer_closed && reader_.get_framing().ends_with_connection()) {
    return complete_response();
  }
  end_request(request_outcome::lost, get_loss_reason(cause, has_response_head() || reader_.has_unparsed_input()));
}

void http1_client::end_request(request_outcome outcome, std::string_view reason) {
  record_->set_outcome(outcome, reason);
  handle_request_end();
}

}  // namespace lastcall::drill
