#pragma once

#include <lastcall/os/log_writer.hpp>

namespace lastcall::os {

/// Installs handlers for `std::terminate` and fatal signals. Each writes one line to standard error, with the time, the
/// process id and the route that the thread was serving, and the process then terminates as it would have. A signal
/// that already has a handler, such as a crash reporter's, is unchanged.
void log_crashes(log_format format = log_format::automatic);

/// Gives the calling thread an alternate signal stack, which the crash handler needs after a stack overflow. It does
/// nothing before `log_crashes`, and repeated calls are cheap.
void prepare_thread_for_crash();

}  // namespace lastcall::os
