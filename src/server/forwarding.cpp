#include "server/forwarding.hpp"

#include <cassert>
#include <string>
#include <string_view>
#include <utility>

#include <lastcall/io/stream_closed.hpp>

#include "server/connection/session.hpp"
#include "server/connection/session_host.hpp"
#include "server/request/exchange.hpp"
#include "server/request/producer.hpp"
#include "server/sse/subscription.hpp"

namespace lastcall::forwarding {
namespace {

exchange& get_exchange(request& downstream) noexcept {
  return exchange::from_request(downstream);
}

/// The session of an upgraded connection. It only copies bytes between the connection and the tunnel's pipes.
///
/// It is the only session in its translation unit, so GCC would inline it speculatively into `connection::process`.
class tunnel_session final : public session {
 public:
  tunnel_session(session_host& host, exchange& upgrade, std::shared_ptr<tunnel_pipes> pipes)
      : host_{host}, upgrade_{upgrade}, pipes_{std::move(pipes)} {}
  [[gnu::noinline]] ~tunnel_session() override {
    pipes_->from_client->fail(std::make_exception_ptr(stream_closed{}));
    upgrade_.close();
  }

  [[gnu::noinline]] receive_result receive(std::string_view input) override {
    if (!input.empty()) pipes_->from_client->push(std::string{input});
    if (!host_.is_output_full()) write_output();
    if (state_ == session_state::ended) host_.begin_close(false);
    return {.consumed_bytes = input.size()};
  }

  [[nodiscard, gnu::noinline]] wait_state get_wait_state() const noexcept override {
    return can_accept_input() ? wait_state::message : wait_state::handler;
  }
  [[nodiscard, gnu::noinline]] bool can_accept_input() const noexcept override {
    return state_ == session_state::open && pipes_->from_client->size() < pipes_->from_client->get_capacity();
  }
  void abort_input(input_failure reason) override {
    pipes_->from_client->finish();
    state_ = is_opaque() && reason == input_failure::end_of_input ? session_state::half_closed : session_state::ended;
  }
  void on_peer_closed(bool /*is_disconnected*/) override {}
  [[nodiscard]] work_item count_undelivered_responses(std::size_t /*byte_count*/) const override {
    return {.name = is_opaque() ? "undelivered bytes of an upgraded connection" : "undelivered messages of a WebSocket",
            .count = upgrade_.was_cut() ? 0U : 1U};
  }

 private:
  /// open -> half_closed, and both of them -> ended.
  enum class session_state : std::uint8_t { open, half_closed, ended };

  [[nodiscard]] bool is_opaque() const noexcept { return pipes_->protocol == tunnel_protocol::opaque; }

  void write_output() {
    std::string chunk;
    const byte_pipe::status status = pipes_->to_client->take(chunk);
    if (status != byte_pipe::status::open) state_ = session_state::ended;
    if (status == byte_pipe::status::broken && is_opaque()) host_.enable_reset_on_close();
    if (chunk.empty()) return;
    const bool has_message_bytes = std::exchange(pipes_->has_message_bytes, false);
    if (has_message_bytes || is_opaque()) host_.mark_response_output();
    host_.get_output() += chunk;
  }

  session_host& host_;
  exchange& upgrade_;
  std::shared_ptr<tunnel_pipes> pipes_;
  session_state state_ = session_state::open;
};

}  // namespace

event_loop& get_event_loop(request& downstream) noexcept {
  event_loop& loop = get_exchange(downstream).get_loop();
  assert(loop.is_current());
  return loop;
}

memory_budget& get_memory_budget(request& downstream) noexcept {
  return get_exchange(downstream).get_memory_budget();
}

os::ip_address get_connection_peer(request& downstream) noexcept {
  return get_exchange(downstream).get_connection_peer();
}

int get_http_version(request& downstream) noexcept {
  return get_exchange(downstream).get_parts().version;
}

const std::shared_ptr<byte_pipe>& get_upload_pipe(request& downstream) noexcept {
  return get_exchange(downstream).get_upload_pipe();
}

bool can_splice(request& downstream) noexcept {
  return get_http_version(downstream) < 20 && !get_exchange(downstream).is_tls_connection();
}

void cancel_on_disconnect(request& downstream) noexcept {
  get_exchange(downstream).cancel_on_disconnect();
}

void on_client_close(request& downstream, std::function<void()> callback) {
  get_exchange(downstream).on_client_close(std::move(callback));
}

void cut_request(request& downstream, response replacement) {
  get_exchange(downstream).cut(std::move(replacement));
}

bool is_cut(request& downstream) noexcept {
  return get_exchange(downstream).was_cut();
}

response make_streamed_response(response head, std::optional<std::uint64_t> length,
                                std::unique_ptr<body_producer> producer) {
  auto run = [owned_producer = std::move(producer)](exchange&, const std::shared_ptr<byte_pipe>& response_pipe) {
    return owned_producer->produce_body(response_pipe);
  };
  return attach_producer(std::move(head), {.run = std::move(run), .length = length});
}

response make_reconnect_response() {
  return lastcall::make_reconnect_response();
}

void send_interim_response(request& downstream, response interim) {
  get_exchange(downstream).send_interim(std::move(interim));
}

void set_response_trailers(request& downstream, header_list trailers) {
  get_exchange(downstream).set_response_trailers(std::move(trailers));
}

void flush_response(request& downstream) {
  get_exchange(downstream).notify_session();
}

bool is_output_full(request& downstream) noexcept {
  return get_exchange(downstream).get_host().is_output_full();
}

bool is_response_committed(request& downstream) noexcept {
  return get_exchange(downstream).was_committed();
}

std::size_t get_undelivered_bytes(request& downstream) noexcept {
  return get_exchange(downstream).get_host().get_undelivered_bytes();
}

std::shared_ptr<tunnel_pipes> start_tunnel(request& downstream, std::shared_ptr<byte_pipe> response_pipe,
                                           tunnel_protocol protocol) {
  exchange& upgrade = get_exchange(downstream);
  auto pipes =
      std::make_shared<tunnel_pipes>(tunnel_pipes{.protocol = protocol,
                                                  .from_client = upgrade.make_pipe(byte_pipe::direction::to_handler),
                                                  .to_client = std::move(response_pipe)});
  upgrade.switch_protocol(
      [&upgrade, pipes](session_host& host) { return std::make_unique<tunnel_session>(host, upgrade, pipes); },
      nullptr);
  return pipes;
}

void count_rejected_messages(request& downstream, std::size_t count) noexcept {
  get_exchange(downstream).count_rejected_messages(count);
}

duration get_close_handshake_timeout() noexcept {
  return session::close_timeout;
}

}  // namespace lastcall::forwarding
