#include "proxy/app/probe_worker.hpp"

#include <sys/eventfd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <new>
#include <system_error>
#include <utility>

namespace lastcall::proxy {
namespace {

constexpr std::chrono::seconds probe_timeout{5};

probe_result run_probe(const http_client::probe_target& target, int cancel_descriptor) try {
  return {.response = http_client::send_probe(target, clock::now() + probe_timeout, cancel_descriptor)};
} catch (const std::system_error& error) {
  constexpr std::array local_errors{EMFILE, ENFILE, ENOMEM, ENOBUFS, EADDRNOTAVAIL, EADDRINUSE, EAGAIN};
  const bool is_local = std::ranges::contains(local_errors, error.code().value());
  return {.outcome = is_local ? probe_outcome::local_error : probe_outcome::no_response, .error = error.what()};
} catch (const std::runtime_error& error) {
  return {.outcome = probe_outcome::no_response, .error = error.what()};
} catch (const std::bad_alloc&) {
  return {.outcome = probe_outcome::local_error, .error = "out of memory"};
}

}  // namespace

probe_worker::probe_worker(scheduler& result_scheduler)
    : result_scheduler_{result_scheduler},
      cancel_event_{os::check_syscall(::eventfd(0, EFD_CLOEXEC), "cannot create an eventfd")} {}

probe_worker::~probe_worker() {
  ::eventfd_write(cancel_event_.get(), 1);
}

void probe_worker::send_probe(http_client::probe_target target, probe_callback on_result) {
  thread_.post([this, queued_target = std::move(target), callback = std::move(on_result)] {
    result_scheduler_.post([callback, result = run_probe(queued_target, cancel_event_.get())] { callback(result); });
  });
}

}  // namespace lastcall::proxy
