#pragma once

#include <cstdint>
#include <functional>
#include <string>

namespace lastcall::cli {

struct restart_result {
  bool succeeded = false;
  std::string message;
};

/// The event after which a successful restart is reported.
enum class restart_completion : std::uint8_t { old_stopped_accepting, old_exited };

using result_handler = std::move_only_function<void(const restart_result&)>;

struct restart_request {
  result_handler on_result = [](const restart_result&) {};
  restart_completion completion = restart_completion::old_stopped_accepting;
};

}  // namespace lastcall::cli
