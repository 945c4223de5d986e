#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <lastcall/core/phase.hpp>
#include <lastcall/core/time.hpp>

namespace lastcall {

struct check_options {
  /// If true, a failure makes the service unready. If false, a failure only marks it as degraded.
  bool critical = true;
  /// The delay between the end of one run and the start of the next.
  duration interval = std::chrono::seconds{1};
  /// A run that takes longer is cancelled and counts as a failure.
  duration timeout = std::chrono::seconds{2};
};

enum class check_status : std::uint8_t { pending, passing, failing };

/// Returns the name of `value` as `/readyz` shows it.
constexpr std::string_view to_string(check_status value) noexcept {
  return std::array{"pending", "passing", "failing"}[std::to_underlying(value)];
}

struct check_result {
  std::string name{};
  bool critical = true;
  check_status status = check_status::pending;
};

/// A snapshot of the latest check results. Reading it runs no check.
struct health {
  lastcall::state state = state::starting;
  bool ready = false;     ///< The service is running, and every critical check passes.
  bool degraded = false;  ///< A non-critical check is failing.
  std::vector<check_result> checks{};

  /// Returns true if a check named `check_name` exists and its latest run passed.
  [[nodiscard]] bool passes(std::string_view check_name) const noexcept;
};

}  // namespace lastcall
