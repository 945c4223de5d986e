#pragma once

#include <cerrno>
#include <system_error>

/// Returns the `result` of a system call, or throws `std::system_error` with `call_name` if it is negative.
template <class Result>
Result check_syscall(Result result, const char* call_name) {
  if (result < 0) throw std::system_error{errno, std::generic_category(), call_name};
  return result;
}
