#include "os/input_thread.hpp"

#include <poll.h>
#include <sys/eventfd.h>

#include <array>

namespace lastcall::os {

input_thread::input_thread(int source, std::function<void()> on_input)
    : stop_event_{check_syscall(::eventfd(0, EFD_CLOEXEC), "cannot create an eventfd")},
      thread_{
          [source, stop_event = stop_event_.get(), callback = std::move(on_input)](const std::stop_token& stop_token) {
            const std::stop_callback interrupt{stop_token, [stop_event] { ::eventfd_write(stop_event, 1); }};
            std::array<pollfd, 2> descriptors{{{.fd = source, .events = POLLIN}, {.fd = stop_event, .events = POLLIN}}};
            while (!stop_token.stop_requested()) {
              if (::poll(descriptors.data(), descriptors.size(), -1) > 0 && descriptors[0].revents != 0) callback();
            }
          }} {}

}  // namespace lastcall::os
