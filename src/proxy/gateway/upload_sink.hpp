#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "client/connection.hpp"
#include "http/http1/response_writer.hpp"
#include "io/poller.hpp"
#include "io/splice_pipe.hpp"

namespace lastcall::proxy {

/// Sends the bytes of a request body that the server splices to the app. The other bytes, the last chunk and any
/// failure take the path of `forward_pipe`.
class upload_sink final : public splice_sink {
 public:
  explicit upload_sink(splice_pipe& kernel_pipe) noexcept : kernel_pipe_{kernel_pipe} {}

  /// Call it once the head and the first body bytes have been passed to `upstream`. The sink is blocked until then.
  void attach(const std::shared_ptr<http_client::connection>& upstream, bool is_chunked, poller::waker session_waker) {
    upstream_ = upstream;
    framing_ = is_chunked ? body_framing::chunked : body_framing::length;
    upstream->set_writable_waker(session_waker);
    session_waker.wake();
  }

  [[nodiscard]] status get_status() const noexcept override {
    if (framing_ == body_framing::unknown) return status::blocked;
    const auto upstream = upstream_.lock();
    if (!upstream || !upstream->can_send()) return status::closed;
    return upstream->is_write_blocked() ? status::blocked : status::ready;
  }

  [[nodiscard]] splice_pipe& get_pipe() const noexcept override { return kernel_pipe_; }

  void write_body(std::string prefix, bool is_last) override {
    const bool is_chunked = framing_ == body_framing::chunked;
    std::string bytes;
    if (is_chunked) http::write_chunk_size(bytes, prefix.size() + kernel_pipe_.size());
    bytes += prefix;
    const std::size_t offset = bytes.size();
    if (is_chunked) bytes += "\r\n";
    const std::shared_ptr<http_client::connection> upstream{upstream_};
    upstream->send_spliced(std::move(bytes), offset, kernel_pipe_);
    // The response can arrive before `forward_pipe` resumes, and the connection must then be reusable.
    if (is_last) upstream->end_request();
  }

 private:
  /// unknown -> length or chunked (`attach`).
  enum class body_framing : std::uint8_t { unknown, length, chunked };

  splice_pipe& kernel_pipe_;
  /// The request can outlive its lease, and must not keep the connection open.
  std::weak_ptr<http_client::connection> upstream_;
  body_framing framing_ = body_framing::unknown;
};

}  // namespace lastcall::proxy
