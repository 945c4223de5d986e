#pragma once

#include <chrono>
#include <exception>
#include <source_location>
#include <stdexcept>
#include <string>

namespace lastcall::testing {

/// The longest time for which a test helper waits for one event.
inline constexpr std::chrono::seconds test_timeout{20};

/// Thrown by a test helper that has waited for `test_timeout`. It is not a `std::runtime_error`, so a test that expects
/// a connection error does not catch it.
class test_timeout_error : public std::exception {
 public:
  explicit test_timeout_error(const std::string& message) : message_{message} {}

  [[nodiscard]] const char* what() const noexcept override { return message_.what(); }

 private:
  std::runtime_error message_;  // Unlike a string, it can be copied without an exception.
};

/// Records a test failure at `caller`, and throws `test_timeout_error`. The test fails even if it catches the error.
/// `description` completes the sentence "timed out waiting for ...".
[[noreturn]] void fail_with_timeout(const std::string& description,
                                    std::source_location caller = std::source_location::current());

}  // namespace lastcall::testing
