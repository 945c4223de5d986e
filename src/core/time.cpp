#include <format>

#include <lastcall/core/time.hpp>

namespace lastcall {

std::string to_text(duration interval) {
  const auto milliseconds = std::chrono::round<std::chrono::milliseconds>(interval).count();
  if (milliseconds < 1000) return std::format("{} ms", milliseconds);
  return std::format("{:.1f} s", std::chrono::duration<double>{interval}.count());
}

}  // namespace lastcall
