#include "support/timeout.hpp"

#include <format>

#include <gtest/gtest.h>

namespace lastcall::testing {

void fail_with_timeout(const std::string& description, std::source_location caller) {
  ADD_FAILURE_AT(caller.file_name(), static_cast<int>(caller.line()))
      << "timed out after " << test_timeout.count() << " s waiting for " << description;
  throw test_timeout_error{
      std::format("{}:{}: timed out after {} s", caller.file_name(), caller.line(), test_timeout.count())};
}

}  // namespace lastcall::testing
