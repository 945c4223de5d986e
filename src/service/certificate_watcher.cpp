#include "service/certificate_watcher.hpp"

namespace lastcall {

certificate_watcher::certificate_watcher(const tls_settings& files, lifecycle& owner, executors& threads)
    : context_{files}, lifecycle_{owner}, reload_{threads.make_step(detail::make_job([this] {
        if (context_.reload()) lifecycle_.log({.message = "certificate reloaded"});
      }))} {
  schedule_reload();
}

void certificate_watcher::schedule_reload() {
  lifecycle_.get_scheduler().call_at(lifecycle_.get_scheduler().now() + std::chrono::seconds{1}, [this] {
    if (lifecycle_.get_phase() >= phase::last_call) return;
    reload_({}, [this, work_guard = lifecycle_.get_work_tracker()->hold(
                           "reading the TLS files", work_tracker::kind::supporting)](const std::exception_ptr& error) {
      if (error) {
        lifecycle_.log({.level = log_level::error,
                        .message = "the old certificate stays",
                        .fields = {{"error", get_exception_message(error)}}});
      }
      schedule_reload();
    });
  });
}

}  // namespace lastcall
