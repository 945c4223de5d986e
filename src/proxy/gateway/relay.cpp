#include "proxy/gateway/relay.hpp"

#include <functional>
#include <utility>

#include <lastcall/io/stream_closed.hpp>

#include "proxy/gateway/error_responses.hpp"
#include "proxy/gateway/stall_monitor.hpp"
#include "proxy/gateway/subscription_tracker.hpp"
#include "server/forwarding.hpp"

namespace lastcall::proxy {
namespace {

/// Appends the next body bytes to `chunk`, or to `kernel_pipe` if that is not null. Both can get bytes, in which case
/// those in `kernel_pipe` come first.
void receive_or_abort(upstream_lease& lease, byte_pipe& response_pipe, std::string& chunk,
                      splice_pipe* kernel_pipe = nullptr) {
  try {
    if (kernel_pipe != nullptr) return lease.splice_body(*kernel_pipe, chunk, response_pipe.get_capacity());
    lease.receive(chunk, response_pipe.get_capacity());
  } catch (const http::invalid_response& error) {
    if (kernel_pipe != nullptr) kernel_pipe->move_content(chunk, 0);
    // The client receives what the app sent before the abort, such as the status with which it rejected an upload.
    request& downstream = lease.get_downstream();
    if (!response_pipe.push(std::move(chunk))) throw;
    forwarding::flush_response(downstream);
    const response failure = lease.report_failure(error);
    const bool is_committed = forwarding::is_response_committed(downstream);
    if (is_committed && failure.status() != client_closed_status) throw;
    throw http_error{is_committed ? client_closed_status : 502, error.what()};
  }
}

/// Sends `chunk` and the next body bytes to the client, and leaves those that must be copied in `chunk`.
void splice_to_client(upstream_lease& lease, byte_pipe& response_pipe, std::string& chunk, splice_pipe& kernel_pipe) {
  if (!response_pipe.push(std::exchange(chunk, {}))) throw stream_closed{};
  const splice_pipe::transfer_scope transfer = kernel_pipe.begin_transfer();
  receive_or_abort(lease, response_pipe, chunk, &kernel_pipe);
  if (kernel_pipe.size() == 0) return;
  response_pipe.offer_spliced_bytes(kernel_pipe);
  try {
    forwarding::flush_response(lease.get_downstream());
  } catch (...) {
    response_pipe.withdraw_offer();
    throw;
  }
  const bool must_copy = response_pipe.withdraw_offer();
  if (must_copy) kernel_pipe.move_content(chunk, 0);
}

/// Returns true if the next body bytes would be spliced, but would only be copied into a queue for the client.
bool must_wait_for_client(upstream_lease& lease, const byte_pipe& response_pipe) {
  return lease->should_splice_body() && response_pipe.get_status() == byte_pipe::status::open &&
         forwarding::is_output_full(lease.get_downstream());
}

/// Reads from the app once, if it has sent anything. `kernel_pipe` may be null.
void read_from_app(upstream_lease& lease, byte_pipe& response_pipe, std::string& chunk, splice_pipe* kernel_pipe) {
  if (!lease->is_readable() || lease->is_response_complete()) return;
  const bool uses_splice = kernel_pipe != nullptr && kernel_pipe->is_available() && lease->should_splice_body();
  if (uses_splice) return splice_to_client(lease, response_pipe, chunk, *kernel_pipe);
  receive_or_abort(lease, response_pipe, chunk);
}

/// `try_end`, unless it is null, is called with each chunk before that is sent. It returns true to end the response,
/// and may truncate that last chunk.
task<> relay_chunks(upstream_lease& lease, byte_pipe& response_pipe, std::string chunk,
                    std::function<bool(std::string&)> try_end, splice_pipe* kernel_pipe = nullptr) {
  constexpr int max_reads_without_yield = 8;
  request& downstream = lease.get_downstream();
  response_pipe.mark_started();
  for (int read_count = 1; true; read_count = (read_count + 1) % max_reads_without_yield) {
    read_from_app(lease, response_pipe, chunk, kernel_pipe);
    if (lease->is_response_complete() || (try_end && try_end(chunk))) break;
    if (!chunk.empty()) {
      co_await response_pipe.write(std::exchange(chunk, {}));
      // Flushing now sends the chunk while it is in the CPU cache, and avoids appending the next chunk to it.
      forwarding::flush_response(downstream);
      // A close may have been requested during the write.
      if (lease.is_close_requested() && try_end(chunk)) break;
    }
    while (kernel_pipe != nullptr && must_wait_for_client(lease, response_pipe)) co_await response_pipe.wait_for_take();
    if (!lease->is_readable() || read_count == 0) co_await lease->await_event();
  }
  if (const header_list& trailers = lease->get_parser().get_trailers(); !trailers.empty()) {
    forwarding::set_response_trailers(downstream, trailers);
  }
  // `push` does not wait for the client, so the connection to the app is released immediately.
  response_pipe.push(std::move(chunk));
}

}  // namespace

task<> relay_response(upstream_lease& lease, byte_pipe& response_pipe, std::string chunk, splice_pipe* kernel_pipe) {
  const bool can_splice = forwarding::can_splice(lease.get_downstream()) && !response_pipe.has_filter();
  return relay_chunks(lease, response_pipe, std::move(chunk), nullptr, can_splice ? kernel_pipe : nullptr);
}

task<> relay_event_stream(upstream_lease& lease, byte_pipe& response_pipe, std::string chunk,
                          bool has_subscription_path) {
  subscription_tracker tracker{clock::now(), has_subscription_path};
  stall_monitor monitor{lease, response_pipe};
  lease.on_close_request([&] { monitor.start([&tracker] { return tracker.is_subscription(clock::now()); }); });
  co_await relay_chunks(lease, response_pipe, std::move(chunk), [&](std::string& bytes) {
    if (!bytes.empty()) monitor.record_write();
    return tracker.try_end_stream(bytes, lease.is_close_requested(), clock::now());
  });
}

}  // namespace lastcall::proxy
