#pragma once

#include <chrono>
#include <string_view>

#include <lastcall/core/time.hpp>
#include <lastcall/service/setting_source.hpp>

namespace lastcall {

/// The defaults that depend on where the process runs. The initial values apply outside any recognised platform.
struct platform_defaults {
  std::string_view host = "127.0.0.1";
  /// The default GRACE_MS, which is less than the time from the platform's stop signal to its SIGKILL.
  duration grace = std::chrono::seconds{10};
  /// True if the platform still routes requests after the stop signal, so that LAME_DUCK_MS defaults to `auto`.
  bool adaptive_lame_duck = false;
  std::string_view termination_log;
};

/// Recognises Heroku, Render, Fly.io, Kubernetes and Cloud Run by the environment variables that they set.
platform_defaults detect_platform_defaults(const detail::setting_source& source);

}  // namespace lastcall
