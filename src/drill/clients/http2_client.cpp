#include "drill/clients/http2_client.hpp"

#include <new>
#include <ranges>

#include <nghttp2/nghttp2.h>

#include <lastcall/core/from_text.hpp>

#include "drill/clients/request_host.hpp"

namespace lastcall::drill {
namespace {

/// Returns the pseudo-headers and headers of `request`, which must come from `normalize_host`.
std::vector<std::pair<std::string, std::string>> make_header_fields(const request_message& request) {
  std::vector<std::pair<std::string, std::string>> fields{{":method", request.method},
                                                          {":scheme", "http"},
                                                          {":authority", request.default_host},
                                                          {":path", request.target}};
  fields.append_range(request.headers);
  if (!request.body.empty()) fields.emplace_back("content-length", std::to_string(request.body.size()));
  return fields;
}

}  // namespace

/// The functions that nghttp2 calls. `user_data` is the `http2_client`.
struct http2_client::callbacks {
  static http2_client& get_client(void* user_data) noexcept { return *static_cast<http2_client*>(user_data); }

  static int on_header(nghttp2_session*, const nghttp2_frame* frame, const std::uint8_t* name, std::size_t name_size,
                       const std::uint8_t* value, std::size_t value_size, std::uint8_t, void* user_data) noexcept {
    auto& streams = get_client(user_data).streams_;
    const auto entry = streams.find(frame->hd.stream_id);
    if (entry != streams.end() && std::string{name, name + name_size} == ":status") {
      entry->second.record->status = from_text<int>::parse(std::string{value, value + value_size}).value_or(0);
    }
    return 0;
  }

  static int on_frame(nghttp2_session*, const nghttp2_frame* frame, void* user_data) noexcept {
    http2_client& client = get_client(user_data);
    if (frame->hd.type == NGHTTP2_SETTINGS) client.handle_settings();
    if (frame->hd.type == NGHTTP2_GOAWAY) client.handle_goaway(frame->goaway.error_code);
    const bool is_response_frame = frame->hd.type == NGHTTP2_HEADERS || frame->hd.type == NGHTTP2_DATA;
    const bool ends_response = is_response_frame && (frame->hd.flags & NGHTTP2_FLAG_END_STREAM) != 0;
    const auto entry = client.streams_.find(frame->hd.stream_id);
    if (ends_response && entry != client.streams_.end()) entry->second.is_response_complete = true;
    return 0;
  }

  static int on_stream_close(nghttp2_session*, std::int32_t stream_id, std::uint32_t error_code,
                             void* user_data) noexcept {
    get_client(user_data).handle_stream_close(stream_id, error_code);
    return 0;
  }

  static ssize_t read_body(nghttp2_session*, std::int32_t stream_id, std::uint8_t* buffer, std::size_t capacity,
                           std::uint32_t* flags, nghttp2_data_source*, void* user_data) noexcept {
    std::string_view& body = get_client(user_data).streams_.at(stream_id).unsent_body;
    const std::size_t size = body.copy(reinterpret_cast<char*>(buffer), capacity);
    body.remove_prefix(size);
    if (body.empty()) *flags |= NGHTTP2_DATA_FLAG_EOF;
    return static_cast<ssize_t>(size);
  }

  static nghttp2_session* create_session(http2_client& client) {
    nghttp2_session_callbacks* table = nullptr;
    nghttp2_session* session = nullptr;
    if (nghttp2_session_callbacks_new(&table) == 0) {
      nghttp2_session_callbacks_set_on_header_callback(table, on_header);
      nghttp2_session_callbacks_set_on_frame_recv_callback(table, on_frame);
      nghttp2_session_callbacks_set_on_stream_close_callback(table, on_stream_close);
      nghttp2_session_client_new(&session, table, &client);
    }
    nghttp2_session_callbacks_del(table);
    if (session == nullptr) throw std::bad_alloc{};
    return session;
  }
};

http2_client::http2_client(simulated_network& network, const request_message& request, int client_count)
    : client_connection{network},
      header_fields_{make_header_fields(normalize_host(request, network.service_address))},
      request_body_{request.body},
      client_count_{client_count},
      session_{callbacks::create_session(*this), nghttp2_session_del} {
  // With the default window of 64 KiB, a large response would need a simulated round trip for each 64 KiB.
  constexpr std::int32_t window_size = 1 << 30;
  const nghttp2_settings_entry setting{NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, window_size};
  nghttp2_submit_settings(session_.get(), NGHTTP2_FLAG_NONE, &setting, 1);
  nghttp2_session_set_local_window_size(session_.get(), NGHTTP2_FLAG_NONE, 0, window_size);
  open(take_output());
}

void http2_client::handle_settings() {
  if (state_ != session_state::awaiting_settings) return;
  state_ = session_state::active;
  for (int index = 0; index < client_count_; ++index) schedule_request(network_.add_client());
}

void http2_client::handle_goaway(std::uint32_t error_code) noexcept {
  state_ = session_state::going_away;
  goaway_error_ = error_code;
}

void http2_client::schedule_request(int client_index) {
  think_timers_[client_index].set(network_.io, clock::now() + network_.draw_duration(busy_think_time),
                                  [this, client_index] { send_request(client_index); });
}

void http2_client::send_request(int client_index) {
  read_available();
  if (!is_open() || state_ != session_state::active || network_.load != load_state::running) return;
  std::vector<nghttp2_nv> fields;
  fields.reserve(header_fields_.size());
  for (auto& [name, value] : header_fields_) {
    fields.push_back({reinterpret_cast<std::uint8_t*>(name.data()), reinterpret_cast<std::uint8_t*>(value.data()),
                      name.size(), value.size(), NGHTTP2_NV_FLAG_NONE});
  }
  const nghttp2_data_provider body_provider{.read_callback = callbacks::read_body};
  const std::int32_t stream_id = nghttp2_submit_request(session_.get(), nullptr, fields.data(), fields.size(),
                                                        request_body_.empty() ? nullptr : &body_provider, nullptr);
  if (stream_id < 0) return;
  streams_[stream_id] = {.record = &network_.add_request(client_index), .unsent_body = request_body_};
  send_output();
}

void http2_client::handle_stream_close(std::int32_t stream_id, std::uint32_t error_code) {
  const auto node = streams_.extract(stream_id);
  if (!node) return;
  request_record& record = *node.mapped().record;
  if (node.mapped().is_response_complete) {
    record.set_outcome_from_status();
  } else if (error_code == NGHTTP2_REFUSED_STREAM) {
    // nghttp2 also reports this code for each stream above the last stream id of a GOAWAY.
    record.set_outcome(request_outcome::turned_away, end_reason::refused);
  } else {
    record.set_outcome(request_outcome::lost, end_reason::stream_reset);
  }
  schedule_request(record.client_index);
}

std::string http2_client::take_output() {
  std::string output;
  while (true) {
    const std::uint8_t* bytes = nullptr;
    const ssize_t size = nghttp2_session_mem_send(session_.get(), &bytes);
    if (size <= 0) return output;
    output.append(bytes, bytes + size);
  }
}

void http2_client::send_output() {
  if (std::string output = take_output(); !output.empty()) send_delayed(std::move(output));
  if (nghttp2_session_want_read(session_.get()) == 0) abort_delayed();
}

void http2_client::handle_input(std::string_view bytes) {
  const ssize_t result =
      nghttp2_session_mem_recv(session_.get(), reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size());
  if (result < 0) {
    close();
    return handle_disconnect(disconnect_cause::peer_reset);
  }
  send_output();
}

void http2_client::handle_disconnect(disconnect_cause cause) {
  for (const stream_state& open_stream : streams_ | std::views::values) {
    request_record& record = *open_stream.record;
    if (open_stream.is_response_complete) {
      record.set_outcome_from_status();
    } else {
      record.set_outcome(request_outcome::lost, get_loss_reason(cause, record.status != 0));
    }
  }
  streams_.clear();
}

}  // namespace lastcall::drill
