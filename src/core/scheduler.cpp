#include <algorithm>
#include <cassert>
#include <utility>

#include <lastcall/core/scheduler.hpp>

namespace lastcall {
namespace {

thread_local const scheduler* current_scheduler = nullptr;

/// Sets `current_scheduler` for the duration of an action. Actions of manual schedulers can nest.
class action_scope {
 public:
  explicit action_scope(const scheduler& owner) noexcept : previous_{std::exchange(current_scheduler, &owner)} {}
  action_scope(const action_scope&) = delete;
  action_scope& operator=(const action_scope&) = delete;
  ~action_scope() { current_scheduler = previous_; }

 private:
  const scheduler* previous_;
};

}  // namespace

bool scheduler::owns_this_thread() const noexcept {
  return current_scheduler == this;
}

void scheduler::call_at(time_point due_time, action callback) {
  const std::scoped_lock lock{mutex_};
  if (halted_ || due_time == never) return;
  if (const auto added = actions_.emplace(due_time, std::move(callback)); added == actions_.begin())
    changed_.notify_one();
}

void scheduler::halt() {
  decltype(actions_) dropped_actions;  // They are destroyed after unlocking, as a destructor may call back.
  const std::scoped_lock lock{mutex_};
  halted_ = true;
  dropped_actions.swap(actions_);
  changed_.notify_one();
}

bool scheduler::run_one(std::unique_lock<std::mutex>& lock, time_point limit) {
  assert(lock.owns_lock());
  if (actions_.empty() || actions_.begin()->first > limit) return false;
  {
    auto first = actions_.extract(actions_.begin());
    lock.unlock();
    const action_scope scope{*this};
    first.mapped()();
  }
  lock.lock();
  return true;
}

thread_scheduler::thread_scheduler()
    : thread_{[this] {
        std::unique_lock lock{mutex_};
        while (!halted_) {
          if (run_one(lock, clock::now())) continue;
          if (actions_.empty()) {
            changed_.wait(lock);
          } else {
            changed_.wait_until(lock, time_point{actions_.begin()->first});
          }
        }
      }} {}

thread_scheduler::~thread_scheduler() {
  halt();
}

void thread_scheduler::halt() {
  scheduler::halt();
  if (thread_.joinable()) thread_.join();
}

time_point manual_scheduler::now() const {
  const std::scoped_lock lock{mutex_};
  return now_;
}

void manual_scheduler::advance(duration interval) {
  std::unique_lock lock{mutex_};
  const time_point end = now_ + interval;
  do {
    now_ = actions_.empty() ? end : std::clamp(actions_.begin()->first, now_, end);
  } while (run_one(lock, end));
}

}  // namespace lastcall
