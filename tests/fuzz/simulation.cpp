#include "simulation.hpp"

#include <sys/socket.h>

#include <array>
#include <future>

#include <openssl/crypto.h>

#include "fuzz.hpp"
#include "handlers.hpp"
#include "server/connection/connection.hpp"
#include "server/shard.hpp"

namespace lastcall::fuzz {
namespace {

constexpr duration unreachable_timeout = std::chrono::hours{1};

/// A short input can exceed each size limit, and no run reaches a timeout.
constexpr limits fuzz_limits{.max_header_bytes = 384,
                             .max_target_bytes = 64,
                             .max_body_bytes = 128,
                             .max_json_depth = 4,
                             .max_streams = 4,
                             .header_timeout = unreachable_timeout,
                             .body_timeout = unreachable_timeout,
                             .write_timeout = unreachable_timeout,
                             .keep_alive = unreachable_timeout,
                             .idle_grace = unreachable_timeout,
                             .close_window = {}};

/// The objects that are expensive to construct. All simulations share one instance.
struct shared_fixture {
  struct root_routes : routes {
    explicit root_routes(route_table& table) : routes{table.get_root_group()} {}
  };

  shared_fixture() {
    // OpenSSL then cleans up at exit after the loop's thread has ended, and so frees its state for that thread.
    require(::OPENSSL_init_crypto(OPENSSL_INIT_LOAD_CONFIG, nullptr) == 1, "OpenSSL initializes");
    root_routes app{table};
    add_handlers(app, state);
    table.seal();
    // Asio adds a posted function to its work count only when the posting handler returns, but a nested `poll`
    // subtracts it at once. The extra work keeps that count above zero.
    for (int index = 0; index < 100'000; ++index) loop.get_io_context().get_executor().on_work_started();
    loop.start();
  }

  handler_state state;
  route_table table{{.max_body_bytes = fuzz_limits.max_body_bytes}};
  thread_pool pool{1, 1000};
  event_loop loop{0, pool, [](const std::exception_ptr& error) {
                    require(false, "no exception reaches the loop", get_exception_message(error));
                  }};
};

/// One server and its client. It runs on the event loop's thread, and polls that loop recursively.
class client_simulation {
 public:
  client_simulation(shared_fixture& fixture, const client_behavior& behavior) : fixture_{fixture}, behavior_{behavior} {
    scheduler_->advance(clock::now().time_since_epoch() -
                        (behavior.expires_timers ? 2 * unreachable_timeout : duration{}));
    lifecycle_.on_phase([this](phase entered) { shard_.enter_phase(entered); });
    lifecycle_.start();
    scheduler_->advance();

    std::array<int, 2> socket_pair{};
    os::check_syscall(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, socket_pair.data()), "socketpair");
    const int min_buffer_size = 1;
    if (behavior.reads_late)
      ::setsockopt(socket_pair[0], SOL_SOCKET, SO_SNDBUF, &min_buffer_size, sizeof min_buffer_size);
    socket_ = os::descriptor{socket_pair[1]};
    shard_.adopt_socket({.socket = os::descriptor{socket_pair[0]}});
    shard_.on_listener_closed();
  }

  void run(std::string_view bytes) {
    const auto chunks = behavior_.splits_input ? split_into_chunks(bytes, behavior_.split_seed) : std::vector{bytes};
    const std::size_t disruption_index = chunks.size() * behavior_.disruption_position / 255;
    for (std::size_t sent_count = 0; sent_count <= chunks.size(); ++sent_count) {
      // The disruption occurs before the server has read the previous chunk. A cut follows two chunks later.
      if (sent_count == disruption_index) apply_disruption();
      run_until_idle(!behavior_.reads_late);
      if (sent_count == std::min(disruption_index + 2, chunks.size()) &&
          behavior_.disruption == disruption_kind::stop_then_cut)
        advance_to_cut();
      if (sent_count < chunks.size()) send(chunks[sent_count]);
    }
    run_until_idle(true);
    ::shutdown(socket_.get(), SHUT_WR);
    run_until_idle(true);
    socket_ = {};
    lifecycle_.request_stop();
    run_until_idle(false);
    fixture_.state.result.drain_outlived_client = !lifecycle_.report();
    advance_to_cut();
    run_until_idle(false);

    const auto stop_report = lifecycle_.report();
    require(stop_report && stop_report->stuck.empty() && shard_.get_connection_count() == 0,
            "the cut releases all work and connections", to_text(lifecycle_.get_work_tracker()->get_summary().running));
    fixture_.state.result.stop_report = *stop_report;
  }

 private:
  void advance_to_cut() {
    scheduler_->advance(std::max(lifecycle_.get_stop_plan().cut_at - scheduler_->now(), duration{}));
  }

  void apply_disruption() {
    using enum disruption_kind;
    if (behavior_.disruption == stop || behavior_.disruption == stop_then_cut) lifecycle_.request_stop();
    if (behavior_.disruption == half_close) ::shutdown(socket_.get(), SHUT_WR);
    if (behavior_.disruption == close) socket_ = {};
  }

  /// Sends `chunk`. It drops the rest if the server has closed, or does not read even after the client has read.
  void send(std::string_view chunk) {
    for (bool has_retried = false; !chunk.empty();) {
      const auto byte_count = ::send(socket_.get(), chunk.data(), chunk.size(), MSG_NOSIGNAL);
      if (byte_count > 0) {
        chunk.remove_prefix(static_cast<std::size_t>(byte_count));
      } else if (errno != EAGAIN || std::exchange(has_retried, true)) {
        return;
      } else {
        run_until_idle(true);
      }
    }
  }

  /// Appends available bytes to the result, and returns true if there were any.
  bool receive_output() {
    std::array<char, 8192> chunk;  // NOLINT(*-member-init): the kernel fills it.
    const auto byte_count = ::recv(socket_.get(), chunk.data(), chunk.size(), 0);
    if (byte_count > 0) fixture_.state.result.output.append(chunk.data(), static_cast<std::size_t>(byte_count));
    if (byte_count == 0 || (byte_count < 0 && errno == ECONNRESET)) fixture_.state.result.closed_by_server = true;
    return byte_count > 0;
  }

  /// Waits for the jobs of the thread pool, and returns false if there were none. The pool has one thread, so they have
  /// all finished when a further job has.
  bool wait_for_pool() {
    if (!std::exchange(fixture_.state.has_pool_job, false)) return false;
    std::promise<void> job_finished;
    const auto future = job_finished.get_future();
    completion done = [promise = std::move(job_finished)](const std::exception_ptr&) mutable { promise.set_value(); };
    require(fixture_.pool.try_run([](const context&) {}, {}, done), "the thread pool accepts a job");
    future.wait();
    return true;
  }

  /// Runs the server until it is idle. The client reads meanwhile if `client_reads` is true.
  void run_until_idle(bool client_reads) {
    for (bool has_progress = true; has_progress;) {
      scheduler_->advance();
      has_progress = fixture_.loop.get_io_context().poll() > 0;
      has_progress = wait_for_pool() || has_progress || (client_reads && receive_output());
    }
  }

  shared_fixture& fixture_;
  client_behavior behavior_;
  std::shared_ptr<manual_scheduler> scheduler_ = std::make_shared<manual_scheduler>();
  lifecycle lifecycle_{{.grace = unreachable_timeout}, {}, scheduler_};
  server_context context_{.lifecycle = lifecycle_,
                          .routes = fixture_.table,
                          .limits = fuzz_limits,
                          .has_metrics = true,
                          .access_log = behavior_.reads_late,
                          .over_tcp = false};
  shard shard_{context_, fixture_.loop};
  std::shared_ptr<void> summary_registration_ =
      lifecycle_.get_work_tracker()->add_source([this] { return shard_.get_summary(); });
  os::descriptor socket_;
};

}  // namespace

client_behavior client_behavior::consume_from(std::string_view& input) {
  const unsigned flags = consume_byte(input);
  return {.splits_input = true,
          .reads_late = (flags & 0x10U) != 0,
          .expires_timers = (flags & 0x20U) != 0,
          .disruption = static_cast<disruption_kind>((flags & 0x0fU) % 5),
          .split_seed = consume_byte(input),
          .disruption_position = consume_byte(input)};
}

simulation_result simulate_client(std::string_view bytes, const client_behavior& behavior) {
  static shared_fixture fixture;
  std::promise<simulation_result> finished;
  auto future = finished.get_future();
  fixture.loop.post([&, promise = std::move(finished)] mutable {
    const time_point started_at = clock::now();
    client_simulation{fixture, behavior}.run(bytes);
    if (clock::now() - started_at >= session::close_timeout) fixture.state.result.depends_on_timing = true;
    promise.set_value(std::exchange(fixture.state.result, {}));
  });
  return future.get();
}

}  // namespace lastcall::fuzz
