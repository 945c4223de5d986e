#include "proxy/upstream/crash_detector.hpp"

#include <sys/wait.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <optional>

#include "os/process/process_handle.hpp"

namespace lastcall::proxy {

struct crash_detector::process {
  /// running -> crashed or exited. A process with status 0 stays `running` until it is reaped, because its main thread
  /// may have exited alone.
  enum class life_state : std::uint8_t { running, crashed, exited };

  process(pid_t id, bool listens, bool is_initial) : handle{id}, is_server{listens}, is_long_lived{is_initial} {}

  /// Returns true for a server or a fork of one, and false for a helper program.
  [[nodiscard]] bool can_serve() const noexcept { return is_server || last_state.is_fork_without_exec; }

  void update(time_point now) {
    if (const std::optional<os::process_state> current = handle.read_state()) {
      last_state = *current;
      is_long_lived = is_long_lived || now - found_at >= std::chrono::seconds{1};
      ++observation_count;
      if (current->wait_status.value_or(0) != 0) state = life_state::crashed;
    } else {
      state = has_crashed_before_reaping() ? life_state::crashed : life_state::exited;
    }
  }

  [[nodiscard]] bool has_crashed_before_reaping() const {
    if (const std::optional<int> status = handle.get_reaped_status()) {
      // A helper that was seen once may have been between fork and exec, and its exit code says nothing about the app.
      return *status != 0 && (WIFSIGNALED(*status) || is_long_lived || observation_count > 1 || has_served);
    }
    // The status is lost. A process that was forked for one request is expected to exit, and any other is not.
    return is_long_lived && !last_state.wait_status;
  }

  os::process_handle handle;
  os::process_state last_state;
  time_point found_at = clock::now();
  std::size_t observation_count = 0;
  life_state state = life_state::running;
  std::atomic<bool> has_served{false};  ///< It has been found to hold a connection from the proxy.
  bool is_server;
  bool is_long_lived;
};

void crash_detector::watch_processes(std::span<const pid_t> servers) {
  const std::scoped_lock lock{mutex_};
  for (const pid_t id : servers) add_process(id, true);
  update_processes();
}

void crash_detector::refresh(duration max_age) {
  const std::scoped_lock lock{mutex_};
  if (updated_at_ <= clock::now() - max_age) update_processes();
}

void crash_detector::add_process(pid_t id, bool is_server) {
  if (std::ranges::contains(processes_, id, [](const auto& entry) { return entry->handle.get_id(); })) return;
  auto added = std::make_shared<process>(id, is_server, is_server || updated_at_ == time_point::min());
  if (added->handle.is_valid()) processes_.push_back(std::move(added));
}

void crash_detector::update_processes() {
  // The loop appends the children that it finds, and then visits them.
  for (std::size_t index = 0; index < processes_.size(); ++index) {  // NOLINT(modernize-loop-convert)
    process& entry = *processes_[index];
    if (entry.state == process::life_state::running) {
      entry.update(clock::now());
      if (entry.state == process::life_state::crashed && entry.can_serve()) worker_crashed_at_ = clock::now();
    }
    if (entry.state != process::life_state::running) continue;
    for (const pid_t child : entry.handle.list_children()) add_process(child, false);
  }
  // A crashed process stays in the list until it is reaped, so that it is not found and reported again.
  std::erase_if(processes_, [](const auto& entry) {
    return entry->state != process::life_state::running && !entry->handle.read_state();
  });
  updated_at_ = clock::now();
}

std::shared_ptr<const crash_detector::process> crash_detector::find_socket_owner(std::uint64_t inode) {
  std::vector<std::shared_ptr<process>> candidates;
  {
    const std::scoped_lock lock{mutex_};
    update_processes();
    // After a crash, the owner may already have been reaped, so the process that remains need not be it.
    if (processes_.size() == 1 && worker_crashed_at_ == time_point::min()) return processes_.front();
    candidates = processes_;
  }
  // This bounds the time for which the search blocks an event loop.
  std::size_t remaining_descriptor_count = 2048;
  for (const auto& candidate : candidates) {
    if (!candidate->handle.holds_socket(inode, remaining_descriptor_count)) continue;
    candidate->has_served = true;
    return candidate;
  }
  return nullptr;
}

bool crash_detector::has_crashed(const request_origin& origin) {
  const std::scoped_lock lock{mutex_};
  update_processes();
  return origin.owner ? origin.owner->state == process::life_state::crashed : worker_crashed_at_ > origin.sent_at;
}

}  // namespace lastcall::proxy
