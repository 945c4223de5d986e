#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>

#include <lastcall/http/request.hpp>

#include "client/connection.hpp"
#include "io/byte_pipe.hpp"
#include "proxy/gateway/temporary_file.hpp"
#include "proxy/gateway/upload_sink.hpp"

namespace lastcall::proxy {

/// Reports that `--buffer-requests` could not store a body.
class buffering_error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The body of a request that is forwarded to the app. It has a prefix in memory, and the remainder is in the upload
/// pipe or in a temporary file. If the request has an upload pipe, await `read_prefix` or `read_all` before `send`.
class forwarded_body {
 public:
  explicit forwarded_body(request& downstream) : downstream_{downstream}, prefix_{std::move(downstream.body())} {}

  /// Waits up to 20 ms for the first bytes. Most bodies are complete by then, and are sent in one write with the head.
  /// The remainder of a large body will pass through `kernel_pipe`, if the client's connection allows that.
  [[nodiscard]] task<> read_prefix(splice_pipe& kernel_pipe);
  /// Reads the whole body, into a temporary file if it is large. Throws `buffering_error` if that file fails.
  [[nodiscard]] task<> read_all(http_client::descriptor_quota& file_quota);

  [[nodiscard]] std::size_t get_prefix_size() const noexcept { return prefix_.size(); }
  /// Returns true if the whole body has been received from the client.
  [[nodiscard]] bool is_complete() const noexcept { return source_ != body_source::pipe; }
  /// Returns nullopt if the body must be sent in chunks.
  [[nodiscard]] std::optional<std::uint64_t> get_length() const;

  /// Sends `head` and the body on `upstream`, and may append to `head`. The remainder after the prefix is sent in the
  /// background, because an app may respond while it still reads. If the client's upload fails, `upstream` is closed.
  void send(const std::shared_ptr<http_client::connection>& upstream, std::string& head);

 private:
  /// The location of the bytes after the prefix.
  enum class body_source : std::uint8_t { none, pipe, file };

  request& downstream_;
  std::string prefix_;
  std::optional<temporary_file> file_;
  std::shared_ptr<upload_sink> sink_;  ///< It is null unless the body can be spliced.
  body_source source_ = body_source::none;
};

/// Sends `transform(chunk)` on `upstream` for each chunk of `source`, in the background, and then calls `on_end`.
/// Neither function is called once `upstream` is closed. If `source` fails, `upstream` is closed with that error.
void forward_pipe(std::shared_ptr<byte_pipe> source, std::shared_ptr<http_client::connection> upstream,
                  std::function<std::string(std::string)> transform,
                  std::function<void(http_client::connection&)> on_end);

}  // namespace lastcall::proxy
