#include "http/sse/retry_field.hpp"

#include <chrono>
#include <format>
#include <random>

namespace lastcall::http {

std::string format_retry_field(duration mean_delay) {
  thread_local std::minstd_rand generator{std::random_device{}()};
  const auto delay = mean_delay * std::uniform_real_distribution{0.5, 1.5}(generator);
  return std::format("retry: {}\n\n", std::chrono::round<std::chrono::milliseconds>(delay).count());
}

}  // namespace lastcall::http
