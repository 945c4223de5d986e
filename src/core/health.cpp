#include <algorithm>

#include <lastcall/core/health.hpp>

namespace lastcall {

bool health::passes(std::string_view check_name) const noexcept {
  const auto found = std::ranges::find(checks, check_name, &check_result::name);
  return found != checks.end() && found->status == check_status::passing;
}

}  // namespace lastcall
