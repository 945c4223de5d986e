#include "io/byte_pipe.hpp"

#include <cassert>
#include <format>
#include <stdexcept>
#include <utility>

#include <lastcall/io/stream_closed.hpp>

#include "io/event_loop.hpp"
#include "io/pipe_filter.hpp"
#include "io/splice_pipe.hpp"

namespace lastcall {
namespace {

void throw_if_on_event_loop() {
  if (event_loop::get_current() == nullptr) return;
  throw std::logic_error{
      "a blocking read or write cannot be called on an event loop, because it would stall that loop"};
}

}  // namespace

void byte_pipe::wake_handler() {
  thread_wakeup_.notify_all();
  coroutine_wakeup_.notify();
}

void byte_pipe::wake_reader() {
  if (direction_ == direction::to_client) {
    session_waker_.wake();
  } else {
    wake_handler();
  }
}

bool byte_pipe::push(std::string chunk) {
  const std::scoped_lock lock{mutex_};
  if (status_ != status::open) return false;
  if (remaining_length_ && chunk.size() > *remaining_length_) {
    throw std::length_error{std::format("write of {} bytes exceeds the remaining content_length of {} bytes",
                                        chunk.size(), *remaining_length_)};
  }
  if (remaining_length_) *remaining_length_ -= chunk.size();
  if (!bytes_.empty()) {
    bytes_ += chunk;
  } else if (!chunk.empty()) {
    bytes_ = std::move(chunk);
    wake_reader();
  }
  charge_.set_size(bytes_.capacity());
  return true;
}

void byte_pipe::finish(std::string_view last_chunk) {
  const std::scoped_lock lock{mutex_};
  if (status_ != status::open) return;
  if (const std::uint64_t missing_size = remaining_length_.value_or(0); missing_size != 0) {
    throw std::length_error{std::format("the stream ended {} bytes short of its content_length", missing_size)};
  }
  bytes_ += last_chunk;
  status_ = status::ended;
  wake_reader();
}

void byte_pipe::fail(std::exception_ptr error) {
  const std::scoped_lock lock{mutex_};
  if (status_ == status::open) mark_broken(std::move(error));
}

void byte_pipe::abort(std::exception_ptr error) {
  const std::scoped_lock lock{mutex_};
  if (status_ != status::broken) mark_broken(std::move(error));
}

void byte_pipe::mark_broken(std::exception_ptr error) {
  status_ = status::broken;
  error_ = std::move(error);
  std::string{}.swap(bytes_);
  charge_.set_size(0);
  wake_handler();
  session_waker_.wake();
}

bool byte_pipe::has_unfinished_filter() const {
  return filter_ && !filter_->has_finished() && get_status() != status::broken;
}

void byte_pipe::close_filter() noexcept {
  if (filter_) filter_->close();
}

byte_pipe::status byte_pipe::take(std::string& chunk) {
  return filter_ ? filter_->take(*this, chunk) : take_unfiltered(chunk);
}

byte_pipe::status byte_pipe::take_unfiltered(std::string& chunk) {
  const std::scoped_lock lock{mutex_};
  std::string{std::exchange(bytes_, {})}.swap(chunk);  // An assignment could keep the old capacity of `chunk`.
  charge_.set_size(0);
  if (direction_ == direction::to_client && status_ == status::open) {
    bytes_in_transit_ = budget_->is_constrained() ? chunk.size() : 0;
    if (bytes_in_transit_ > 0) session_waker_.wake();
    if (!must_handler_wait()) wake_handler();
  }
  // HTTP/2 extends its flow-control window by the bytes taken, so every take wakes the session.
  if (direction_ == direction::to_handler && status_ == status::open && !chunk.empty()) session_waker_.wake();
  return status_;
}

splice_pipe& byte_pipe::accept_offer() {
  const std::scoped_lock lock{mutex_};
  assert(has_offer() && !filter_ && bytes_.empty() && offered_pipe_->size() <= remaining_length_.value_or(UINT64_MAX));
  if (remaining_length_) *remaining_length_ -= offered_pipe_->size();
  return *std::exchange(offered_pipe_, nullptr);
}

std::size_t byte_pipe::size() const {
  const std::scoped_lock lock{mutex_};
  return bytes_.size() + (filter_ ? filter_->get_pending_size() : 0);
}

byte_pipe::status byte_pipe::get_status() const {
  const std::scoped_lock lock{mutex_};
  return status_;
}

void byte_pipe::mark_started() {
  const std::scoped_lock lock{mutex_};
  if (has_started_) return;
  has_started_ = true;
  if (status_ == status::open) session_waker_.wake();
}

bool byte_pipe::has_started() const {
  const std::scoped_lock lock{mutex_};
  return has_started_;
}

bool byte_pipe::must_handler_wait() const noexcept {
  return status_ == status::open &&
         (direction_ == direction::to_handler ? bytes_.empty() : bytes_.size() + bytes_in_transit_ >= get_capacity());
}

task<> byte_pipe::wait_until_ready() {
  const auto must_wait = [this] {
    const std::scoped_lock lock{mutex_};
    return must_handler_wait();
  };
  while (must_wait()) co_await coroutine_wakeup_.wait();
}

void byte_pipe::block_until_ready() {
  std::unique_lock lock{mutex_};
  thread_wakeup_.wait(lock, [this] { return !must_handler_wait(); });
}

void byte_pipe::push_or_throw(std::string chunk) {
  const bool is_accepted = push(std::move(chunk));
  if (!is_accepted) throw stream_closed{};
}

void byte_pipe::throw_if_broken() const {
  if (get_status() == status::broken) throw stream_closed{};
}

std::optional<std::string> byte_pipe::take_or_throw() {
  std::string chunk;
  const status result = take(chunk);
  if (result == status::broken) std::rethrow_exception(error_);
  return chunk.empty() ? std::nullopt : std::optional{std::move(chunk)};
}

// A writer waits only after it has pushed its chunk. All memory for a slow client is therefore charged to the pipe, and
// is freed as soon as that client is disconnected.
task<> byte_pipe::write(std::string chunk) {
  push_or_throw(std::move(chunk));
  co_await wait_until_ready();
  throw_if_broken();
}

void byte_pipe::write_blocking(std::string chunk) {
  throw_if_on_event_loop();
  push_or_throw(std::move(chunk));
  block_until_ready();
  throw_if_broken();
}

task<std::optional<std::string>> byte_pipe::read() {
  mark_started();
  co_await wait_until_ready();
  co_return take_or_throw();
}

std::optional<std::string> byte_pipe::read_blocking() {
  throw_if_on_event_loop();
  mark_started();
  block_until_ready();
  return take_or_throw();
}

}  // namespace lastcall
