#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "os/descriptor.hpp"

namespace lastcall {

/// A kernel pipe that moves bytes between two non-blocking sockets without copying them.
///
/// The transfers of one event loop share one pipe, which is empty between them: whatever the destination does not
/// accept is read into a string. A slow peer therefore holds no descriptor, and only memory that is charged.
class splice_pipe {
  struct content_discarder {
    void operator()(splice_pipe* pipe) const noexcept { pipe->discard_content(); }
  };

 public:
  static constexpr std::size_t descriptor_count = 2;
  /// The exclusive use of the pipe. Its destructor discards the content, so that no other transfer can receive it.
  using transfer_scope = std::unique_ptr<splice_pipe, content_discarder>;

  /// If the kernel does not provide a pipe of the required capacity, the object is never available.
  splice_pipe() noexcept;

  /// Returns true if the pipe works and no transfer is in progress.
  [[nodiscard]] bool is_available() const noexcept { return is_supported_ && size_ == 0; }
  /// Requires `is_available()`.
  [[nodiscard]] transfer_scope begin_transfer() noexcept;
  [[nodiscard]] std::size_t size() const noexcept { return size_; }

  /// Appends up to `max_size` bytes from `socket`, and returns their number. Returns -1 on a socket error, which is in
  /// `errno`. A result of 0 does not show whether the socket is empty or has ended; only `recv` does.
  [[nodiscard]] ssize_t read_from(int socket, std::size_t max_size) noexcept;
  /// Appends all of `bytes`, or returns false and appends nothing.
  [[nodiscard]] bool try_append(std::string_view bytes) noexcept;

  /// Sends the first `offset` bytes of `output`, and then the content of the pipe. Returns false on a socket error,
  /// which is in `errno`. Otherwise the pipe is then empty, and `output` has the bytes that remain to be sent, in
  /// order.
  [[nodiscard]] bool write_to(int socket, std::string& output, std::size_t offset);
  /// Empties the pipe, and inserts its content into `output` at `offset`.
  void move_content(std::string& output, std::size_t offset);

 private:
  void discard_content() noexcept;
  /// Handles a `splice` that has failed with `errno`. Returns true if the socket caused the failure.
  bool handle_failure() noexcept;

  os::descriptor read_end_;
  os::descriptor write_end_;
  std::size_t size_ = 0;
  bool is_supported_ = false;  ///< It is false without a pipe, and once the kernel or a sandbox has rejected `splice`.
};

/// A destination to which a session can pass a request body through a `splice_pipe`.
class splice_sink {
 public:
  enum class status : std::uint8_t {
    ready,
    blocked,  ///< The session must not read the body. The sink wakes the session when this status ends.
    closed,   ///< The session must copy the body to the upload pipe.
  };

  [[nodiscard]] virtual status get_status() const noexcept = 0;
  [[nodiscard]] virtual splice_pipe& get_pipe() const noexcept = 0;
  /// Takes `prefix` and then the content of the pipe. `is_last` is true if the request ends with them.
  virtual void write_body(std::string prefix, bool is_last) = 0;

 protected:
  ~splice_sink() = default;
};

}  // namespace lastcall
