#include "proxy/gateway/forwarded_body.hpp"

#include <algorithm>
#include <chrono>
#include <stop_token>
#include <system_error>
#include <utility>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/post.hpp>

#include "client/request_writer.hpp"
#include "io/timer.hpp"
#include "proxy/gateway/request_head.hpp"
#include "server/forwarding.hpp"

namespace lastcall::proxy {
namespace {

constexpr std::size_t max_prefix_bytes_with_head = std::size_t{16} << 10U;
/// The maximum size of a body that `read_all` stores in memory, and the size of each read from a temporary file.
constexpr std::size_t body_block_bytes = std::size_t{64} << 10U;
/// The wait for the first body bytes is short, because a client may wait for the response head before it sends any.
constexpr std::chrono::milliseconds body_prefix_timeout{20};

std::optional<std::uint64_t> get_content_length(const request& downstream) {
  return downstream.header("Content-Length").and_then(from_text<std::uint64_t>::parse);
}

std::string encode_chunk(std::string_view data) {
  std::string chunk;
  http_client::request_writer{chunk}.write_chunk(data);
  return chunk;
}

/// Runs `sender` in the background, and keeps `upstream` alive until it ends. Closes `upstream` if it throws.
void spawn_sender(std::shared_ptr<http_client::connection> upstream, task<> sender) {
  event_loop& loop = upstream->get_event_loop();
  asio::co_spawn(loop.get_io_context(), std::move(sender),
                 [owner = std::move(upstream)](const std::exception_ptr& error) {
                   if (error) owner->close(error);
                 });
}

task<> send_pipe(std::shared_ptr<byte_pipe> source, http_client::connection* upstream, std::uint64_t request_count,
                 std::function<std::string(std::string)> transform,
                 std::function<void(http_client::connection&)> on_end) {
  // An `upload_sink` can end the request, after which another request can take the connection.
  const auto is_active = [&] { return upstream->is_open() && upstream->get_request_count() == request_count; };
  while (is_active()) {
    if (upstream->is_write_blocked()) {
      co_await upstream->await_writable();
      continue;
    }
    auto chunk = co_await source->read();
    if (!is_active()) break;
    if (!chunk) co_return on_end(*upstream);
    if (std::string bytes = transform(std::move(*chunk)); !bytes.empty()) upstream->send(std::move(bytes));
  }
}

task<> send_file(temporary_file file, http_client::connection* upstream) {
  for (std::uint64_t offset = 0; offset < file.size() && upstream->is_open();) {
    std::string block = file.read_at(offset, body_block_bytes);
    offset += block.size();
    upstream->send(std::move(block));
    if (offset == file.size()) co_return upstream->end_request();
    // Yield to other requests, because the socket never blocks if the app reads quickly.
    co_await asio::post(co_await asio::this_coro::executor, asio::use_awaitable);
    while (upstream->is_write_blocked()) co_await upstream->await_writable();
  }
}

}  // namespace

void forward_pipe(std::shared_ptr<byte_pipe> source, std::shared_ptr<http_client::connection> upstream,
                  std::function<std::string(std::string)> transform,
                  std::function<void(http_client::connection&)> on_end) {
  task<> sender = send_pipe(std::move(source), upstream.get(), upstream->get_request_count(), std::move(transform),
                            std::move(on_end));
  spawn_sender(std::move(upstream), std::move(sender));
}

task<> forwarded_body::read_prefix(splice_pipe& kernel_pipe) {
  asio::io_context& io = forwarding::get_event_loop(downstream_).get_io_context();
  byte_pipe& upload = *forwarding::get_upload_pipe(downstream_);
  if (forwarding::can_splice(downstream_)) {
    sink_ = std::make_shared<upload_sink>(kernel_pipe);
    upload.set_sink(sink_);
    // The body of a large upload cannot leave in one write with the head, so nothing waits for its first bytes.
    if (get_content_length(downstream_) > max_prefix_bytes_with_head) {
      source_ = body_source::pipe;
      co_return upload.mark_started();
    }
  }
  // Yield, so that the server can push the body bytes that arrived with the head.
  co_await asio::post(io, asio::use_awaitable);
  if (upload.size() > 0 || upload.get_status() != byte_pipe::status::open) {
    prefix_ = (co_await upload.read()).value_or("");
  } else {
    std::stop_source timed_out;
    timer timeout;
    timeout.set(io, clock::now() + body_prefix_timeout, [&timed_out] { timed_out.request_stop(); });
    prefix_ = (co_await until(timed_out.get_token(), upload.read())).value_or(std::nullopt).value_or("");
  }
  const bool is_fully_read = upload.get_status() == byte_pipe::status::ended && upload.size() == 0;
  if (!is_fully_read || !downstream_.trailers().empty()) source_ = body_source::pipe;
}

task<> forwarded_body::read_all(http_client::descriptor_quota& file_quota) {
  byte_pipe& upload = *forwarding::get_upload_pipe(downstream_);
  memory_charge charge{forwarding::get_memory_budget(downstream_)};
  while (auto chunk = co_await upload.read()) {
    if (!file_ && prefix_.size() + chunk->size() <= std::min(body_block_bytes, upload.get_capacity())) {
      prefix_ += *chunk;
      charge.set_size(prefix_.capacity());
      continue;
    }
    try {
      if (!file_) {
        http_client::descriptor_quota::permit permit = file_quota.try_acquire();
        if (!permit) throw std::system_error{std::make_error_code(std::errc::too_many_files_open)};
        file_.emplace(std::move(permit)).append(std::exchange(prefix_, {}));
        charge.set_size(0);
        source_ = body_source::file;
      }
      file_->append(*chunk);
    } catch (const std::system_error& error) {
      throw buffering_error{std::string{"--buffer-requests cannot store a body in TMPDIR: "} + error.what()};
    }
  }
}

std::optional<std::uint64_t> forwarded_body::get_length() const {
  if (source_ != body_source::pipe) return file_ ? file_->size() : prefix_.size();
  // HTTP/2 allows both a length and trailers. HTTP/1 needs chunks for trailers.
  const bool has_trailers = !downstream_.trailers().empty() ||
                            (forwarding::get_http_version(downstream_) == 20 && downstream_.header("Trailer"));
  if (has_trailers) return std::nullopt;
  return get_content_length(downstream_);
}

void forwarded_body::send(const std::shared_ptr<http_client::connection>& upstream, std::string& head) {
  const bool is_chunked = !get_length();
  std::string prefix = std::exchange(prefix_, {});
  if (is_chunked) prefix = encode_chunk(prefix);
  const bool fits_with_head = prefix.size() <= max_prefix_bytes_with_head;
  if (fits_with_head) head += prefix;
  // If no body byte has arrived, the head takes the path of the body, and shares a packet with its first bytes.
  byte_pipe* const upload = forwarding::get_upload_pipe(downstream_).get();
  const bool defers_head = sink_ && source_ == body_source::pipe && !is_chunked && prefix.empty() &&
                           upload->get_status() == byte_pipe::status::open && upload->size() == 0;
  upstream->begin_batched_request(defers_head ? std::string_view{} : head, downstream_.method() == "HEAD");
  if (!fits_with_head) upstream->send(std::move(prefix));

  if (source_ == body_source::none) return upstream->end_request();
  if (file_) return spawn_sender(upstream, send_file(std::move(*file_), upstream.get()));
  if (sink_) sink_->attach(upstream, is_chunked, upload->get_session_waker());
  // The lease closes a connection whose request is incomplete, so these callbacks never run after `downstream_` ends.
  forward_pipe(
      forwarding::get_upload_pipe(downstream_), upstream,
      [is_chunked](std::string data) { return is_chunked ? encode_chunk(data) : std::move(data); },
      [is_chunked, &downstream = downstream_](http_client::connection& app_connection) {
        if (is_chunked) app_connection.send(format_last_chunk(downstream));
        app_connection.end_request();
      });
  if (defers_head) upload->push(head);
}

}  // namespace lastcall::proxy
