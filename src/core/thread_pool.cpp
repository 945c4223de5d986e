#include <algorithm>
#include <atomic>
#include <cassert>
#include <condition_variable>
#include <list>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include <lastcall/core/thread_pool.hpp>

#include "core/overload_controller.hpp"

namespace lastcall {

struct thread_pool::pool_state : std::enable_shared_from_this<pool_state> {
  struct entry;
  using queue_type = std::list<entry>;

  struct entry {
    entry(job function, context function_context) noexcept
        : work{std::move(function)}, job_context{std::move(function_context)} {}

    std::exception_ptr run() {
      std::exception_ptr error;
      current_job_context = &job_context;
      try {
        // Captures may use a resource, so they are destroyed before the work counts as ended.
        std::exchange(work, nullptr)(job_context);
      } catch (...) {
        error = std::current_exception();
      }
      current_job_context = nullptr;
      return error;
    }

    void fail_as_cancelled() {
      work = nullptr;
      std::exchange(on_complete,
                    nullptr)(std::make_exception_ptr(std::runtime_error{"the job was cancelled before it started"}));
    }

    job work;
    context job_context;
    completion on_complete;
    bool is_continuation = false;
    std::function<bool()> is_abandoned;  ///< Set only for the handler of a request.
    /// Set if every thread was in use when the job was submitted.
    std::optional<time_point> waiting_since;
    std::optional<queue_type::iterator> position;
    /// Its destructor can wait for `remove_cancelled`, so an entry must not be destroyed under the lock.
    std::optional<std::stop_callback<std::function<void()>>> cancel_callback;
  };

  struct worker {
    std::thread thread;
    bool is_busy = false;
  };

  static constexpr std::size_t automatic_queue_size = 1024;
  static inline thread_local const pool_state* current_pool = nullptr;
  static inline thread_local const context* current_job_context = nullptr;
  /// True if this thread's job is counted in `running_count`, and not in `reserved_count`.
  static inline thread_local bool counts_as_running = false;

  pool_state(std::size_t thread_limit, std::size_t queue_limit)
      : max_threads{thread_limit}, max_waiting{queue_limit == automatic_queue ? automatic_queue_size : queue_limit} {
    if (queue_limit == automatic_queue) controller.emplace(thread_limit);
  }

  [[nodiscard]] bool has_work() const noexcept {
    return !waiting.empty() && (waiting.front().is_continuation || running_count + reserved_count < max_threads);
  }

  /// Wakes one thread at a time, which wakes the next if jobs remain. Short jobs thus share a thread and a context
  /// switch.
  void unlock_and_wake(std::unique_lock<std::mutex>& lock) {
    const bool should_wake = sleeping_count > 0 && has_work() && !std::exchange(is_waking, true);
    lock.unlock();
    if (should_wake) job_available.notify_one();
  }

  /// Returns a list that owns `item`.
  queue_type remove_waiting(entry& item) noexcept {
    queue_type node;
    node.splice(node.end(), waiting, *std::exchange(item.position, std::nullopt));
    return node;
  }

  /// Runs the first waiting job, or rejects it, and calls its completion. `lock` is held on entry and on return.
  void execute_next(std::unique_lock<std::mutex>& lock) {
    assert(current_pool == this && lock.owns_lock());
    entry* const item = &waiting.front();
    queue_type node = remove_waiting(*item);
    const time_point start = clock::now();
    const duration queue_delay = start - item->waiting_since.value_or(start);
    const bool is_request = item->is_abandoned != nullptr;
    // The last job runs however long it has waited, because the thread would otherwise be idle.
    const bool is_expired = is_request && controller && !waiting.empty() && controller->is_expired(queue_delay);
    unlock_and_wake(lock);

    // A client that half-closes looks disconnected, so a request that did not have to wait always runs.
    const auto check_abandoned = [&] { return is_request && item->waiting_since && item->is_abandoned(); };
    const bool is_rejected = is_expired || check_abandoned();
    if (is_rejected) item->work = nullptr;
    auto error = is_rejected ? std::make_exception_ptr(overloaded{}) : item->run();
    const time_point end = clock::now();
    const bool was_abandoned = check_abandoned();
    // Free the job's slot first, so that the completion can submit another job.
    if (std::exchange(counts_as_running, false)) --running_count;
    std::exchange(item->on_complete, nullptr)(std::move(error));
    node.clear();

    lock.lock();
    if (is_request && !is_rejected && controller) {
      controller->record_completion(
          {.queue_delay = queue_delay, .service_time = end - start, .was_abandoned = was_abandoned}, end);
    }
  }

  void run_worker(worker& self) {
    current_pool = this;
    std::unique_lock lock{mutex};
    while (true) {
      while (!is_closed && !has_work()) {
        ++sleeping_count;
        job_available.wait(lock);
        --sleeping_count;
        is_waking = false;
      }
      if (is_closed) return;
      self.is_busy = true;
      ++busy_count;
      ++running_count;
      counts_as_running = true;
      execute_next(lock);
      self.is_busy = false;
      if (--busy_count == 0 && is_closed) workers_idle.notify_all();
    }
  }

  /// Returns false if the queue's size or delay limit rejects `item`.
  bool try_admit(entry& item) {
    const std::size_t load = running_count + reserved_count + waiting.size();
    if (item.is_continuation || load < max_threads) return true;
    const std::size_t waiting_count = load - max_threads;
    const time_point now = clock::now();
    item.waiting_since = now;
    const bool exceeds_delay = item.is_abandoned && controller && !controller->try_admit(waiting_count, now);
    return !exceeds_delay && waiting_count < max_waiting;
  }

  /// Starts a thread if the next job needs one. Returns false if thread creation fails.
  bool try_add_worker() {
    if (busy_count + waiting.size() < workers.size() || workers.size() >= max_threads) return true;
    std::list<worker> new_worker(1);
    try {
      new_worker.front().thread =
          std::thread{[pool = shared_from_this(), &self = new_worker.front()] { pool->run_worker(self); }};
    } catch (const std::system_error&) {
      return false;
    }
    workers.splice(workers.end(), new_worker);
    return true;
  }

  /// `node` has one entry. Moves from `on_complete` only if it returns true.
  bool try_submit(queue_type& node, completion& on_complete, wakeup_mode wakeup) {
    // All allocation precedes the move from `on_complete`, so that after `std::bad_alloc` the caller still owns it.
    entry& item = node.front();
    item.cancel_callback.emplace(item.job_context.cancel, [this, &item] { remove_cancelled(item); });
    std::unique_lock lock{mutex};
    if (!try_admit(item) || !try_add_worker()) return false;
    item.on_complete = std::move(on_complete);
    if (item.job_context.cancel.stop_requested()) {  // The callback may have run, and found no position.
      lock.unlock();
      item.fail_as_cancelled();
      return true;
    }
    item.position = node.begin();
    waiting.splice(item.is_continuation ? std::ranges::find(waiting, false, &entry::is_continuation) : waiting.end(),
                   node);
    // A deferral must not fill the queue, which would reject jobs that idle threads could have run.
    if (wakeup == wakeup_mode::immediate || waiting.size() > max_waiting / 2) unlock_and_wake(lock);
    return true;
  }

  void remove_cancelled(entry& item) {
    std::unique_lock lock{mutex};
    if (!item.position) return;
    const queue_type node = remove_waiting(item);
    lock.unlock();
    item.fail_as_cancelled();
  }

  std::size_t max_threads;
  std::size_t max_waiting;
  std::optional<overload_controller> controller;
  std::mutex mutex;
  std::condition_variable job_available;
  std::condition_variable workers_idle;
  queue_type waiting;
  std::list<worker> workers;
  std::size_t busy_count = 0;                  ///< The threads that are running a job or its completion.
  std::atomic<std::size_t> running_count = 0;  ///< The threads that are running a job.
  std::size_t reserved_count = 0;              ///< The slots that `reserve_slot` holds for continuations.
  std::size_t sleeping_count = 0;
  bool is_waking = false;
  bool is_closed = false;
};

thread_pool::thread_pool(std::size_t thread_limit, std::size_t queue_limit)
    : state_{std::make_shared<pool_state>(thread_limit, queue_limit)} {}

thread_pool::~thread_pool() {
  pool_state::queue_type dropped_jobs;
  std::vector<std::thread> idle_threads;
  {
    std::unique_lock lock{state_->mutex};
    state_->is_closed = true;
    for (auto& item : state_->waiting) item.position.reset();
    dropped_jobs.swap(state_->waiting);
    state_->job_available.notify_all();
    state_->workers_idle.wait_for(lock, std::chrono::milliseconds{100}, [this] { return state_->busy_count == 0; });
    for (auto& worker : state_->workers) {
      if (worker.is_busy) {
        worker.thread.detach();
      } else {
        idle_threads.push_back(std::move(worker.thread));
      }
    }
  }
  for (auto& thread : idle_threads) thread.join();
}

bool thread_pool::try_run(job work, const context& job_context, completion& on_complete, bool is_continuation) {
  pool_state::queue_type node;
  node.emplace_back(std::move(work), job_context).is_continuation = is_continuation;
  return state_->try_submit(node, on_complete, wakeup_mode::immediate);
}

bool thread_pool::try_run_request(job work, const context& job_context, completion& on_complete,
                                  std::function<bool()> is_abandoned, wakeup_mode wakeup) {
  pool_state::queue_type node;
  node.emplace_back(std::move(work), job_context).is_abandoned = std::move(is_abandoned);
  return state_->try_submit(node, on_complete, wakeup);
}

void thread_pool::wake_thread() {
  std::unique_lock lock{state_->mutex};
  state_->unlock_and_wake(lock);
}

std::shared_ptr<void> thread_pool::reserve_slot() {
  {
    const std::scoped_lock lock{state_->mutex};
    ++state_->reserved_count;
    if (owns_this_thread() && std::exchange(pool_state::counts_as_running, false)) --state_->running_count;
  }
  return {nullptr, [pool = state_](void*) {
            std::unique_lock lock{pool->mutex};
            assert(pool->reserved_count > 0);
            --pool->reserved_count;
            pool->unlock_and_wake(lock);
          }};
}

step thread_pool::as_step(std::function<void(const context&)> work) {
  return [this, function = std::make_shared<decltype(work)>(std::move(work))](const context& job_context,
                                                                              completion on_complete) {
    if (!try_run([function](const context& step_context) { (*function)(step_context); }, job_context, on_complete))
      on_complete(std::make_exception_ptr(overloaded{}));
  };
}

const context* thread_pool::get_current_job_context() noexcept {
  return pool_state::current_job_context;
}

bool thread_pool::owns_this_thread() const noexcept {
  return pool_state::current_pool == state_.get();
}

}  // namespace lastcall
