#pragma once

#include <functional>
#include <thread>

#include "os/descriptor.hpp"

namespace lastcall::os {

/// Owns a thread that calls `on_input` whenever descriptor `source` is readable. The destructor joins the thread.
class input_thread {
 public:
  input_thread(int source, std::function<void()> on_input);

 private:
  descriptor stop_event_;
  std::jthread thread_;
};

}  // namespace lastcall::os
