#pragma once

#include <cstdlib>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "support/test_service.hpp"

namespace lastcall::testing {

using variable_list = std::vector<std::pair<const char*, const char*>>;

// NOLINTBEGIN(concurrency-mt-unsafe): no other thread reads the environment.
class Settings : public ::testing::Test {
 protected:
  ~Settings() override { unset_variables(); }

  service& make_service(std::vector<const char*> flags, variable_list variables = {}, settings fields = {}) {
    unset_variables();
    variables_ = std::move(variables);
    for (const auto& [name, value] : variables_) ::setenv(name, value, 1);
    flags.insert(flags.begin(), "program");
    return app_.emplace("test", static_cast<int>(flags.size()), flags.data(), std::move(fields));
  }

  static std::string get_start_error(service& app) {
    try {
      app.start();
    } catch (const std::invalid_argument& error) {
      return error.what();
    }
    return "none";
  }

 private:
  void unset_variables() {
    for (const auto& [name, value] : variables_) ::unsetenv(name);
  }

  variable_list variables_;
  std::optional<service> app_;
};
// NOLINTEND(concurrency-mt-unsafe)

}  // namespace lastcall::testing
