#pragma once

#include <lastcall/core/lifecycle.hpp>

#include "io/tls/tls_context.hpp"
#include "service/tasks/executors.hpp"

namespace lastcall {

/// Rereads the TLS files once a second until last call, and installs them if they have changed. It polls instead of
/// using inotify, because platforms replace the files in several ways: by overwriting, by renaming, or by swapping a
/// symbolic link to their directory.
class certificate_watcher {
 public:
  /// Throws if `files` cannot be loaded.
  certificate_watcher(const tls_settings& files, lifecycle& owner, executors& threads);

  [[nodiscard]] const tls_context& get_context() const noexcept { return context_; }

 private:
  void schedule_reload();

  tls_context context_;
  lifecycle& lifecycle_;
  step reload_;
};

}  // namespace lastcall
