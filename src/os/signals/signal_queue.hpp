#pragma once

#include <initializer_list>
#include <optional>
#include <span>

#include "os/descriptor.hpp"

namespace lastcall::os {

/// Delivers signals through a signalfd, even for PID 1 and even if they were inherited as ignored. It blocks them
/// permanently, in the calling thread and in threads that it starts later, so construct it before any other thread.
class signal_queue {
 public:
  explicit signal_queue(std::span<const int> numbers);
  explicit signal_queue(std::initializer_list<int> numbers) : signal_queue{std::span<const int>{numbers}} {}

  [[nodiscard]] int get() const noexcept { return queue_.get(); }
  /// Returns the number of the next pending signal, or nullopt if there is none. It never blocks.
  [[nodiscard]] std::optional<int> try_read() const noexcept;

 private:
  descriptor queue_;
};

}  // namespace lastcall::os
