#include "server/connection/timeout_queues.hpp"

namespace lastcall {

void timeout_queues::set_timeout(wait_state state, duration timeout) {
  get_queue(state).timeout = timeout;
  arm_timer(get_queue(state).get_next_expiry());
}

[[gnu::noinline]] void timeout_queues::arm_timer(time_point expiry) {
  if (expiry >= timer_expiry_) return;
  timer_expiry_ = expiry;
  timer_.expires_at(expiry);
  start_timer_wait(timer_, [this] { expire_entries(); });
}

void timeout_queues::expire_entries() {
  constexpr int max_batch_size = 1024;  // A larger batch would delay the other work of the event loop.
  const time_point now = clock::now();
  for (queue& state_queue : queues_) {
    for (int count = 0; count < max_batch_size && state_queue.get_next_expiry() <= now; ++count) {
      on_expiry_(state_queue.entries.front());
    }
  }
  timer_expiry_ = never;
  for (const queue& state_queue : queues_) arm_timer(state_queue.get_next_expiry());
}

timeout_snapshot timeout_queues::list_entries(wait_state state) {
  timeout_snapshot snapshot;
  for (timeout_entry& entry : get_queue(state).entries) snapshot.push_back(&entry);
  return snapshot;
}

timeout_snapshot timeout_queues::list_all_entries() {
  timeout_snapshot snapshot;
  for (queue& state_queue : queues_) {
    for (timeout_entry& entry : state_queue.entries) snapshot.push_back(&entry);
  }
  return snapshot;
}

}  // namespace lastcall
