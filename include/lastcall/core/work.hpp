#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include <lastcall/core/scheduler.hpp>

namespace lastcall {

/// A group of requests or tasks that share a name. The name is a route pattern or a task name, never client input.
struct work_item {
  std::string name{};
  std::uint64_t count = 1;
  duration age{};  ///< The age of the oldest member, or zero if it is unknown.
};

struct work_counts {
  std::uint64_t finished = 0;  ///< Requests and tasks that completed without being cut or rejected.
  std::uint64_t rejected = 0;  ///< Requests rejected with 503 before their handler started.
  std::uint64_t failed = 0;    ///< The part of `finished` that threw an exception.

  work_counts& operator+=(const work_counts& other) noexcept;
  friend work_counts operator-(const work_counts& left, const work_counts& right) noexcept;
  friend bool operator==(const work_counts&, const work_counts&) = default;
};

struct work_summary {
  work_counts counts{};
  std::vector<work_item> running{};
  std::uint64_t undelivered = 0;  ///< Responses that count as finished, and that the stop then failed to deliver.
  std::uint64_t undelivered_from_stop = 0;  ///< The part of `undelivered` that had finished during the stop.
};

/// Formats `items` as in "GET /work x3, flush (1.2 s)". Items after the eighth are only counted.
std::string to_text(const std::vector<work_item>& items);

/// Tracks running work, so that a stop can wait for it, cancel it and report it. It is thread-safe.
class work_tracker : public std::enable_shared_from_this<work_tracker> {
 public:
  enum class kind : std::uint8_t {
    counted,     ///< A request or task. It is rejected after last call has ended, and reported if it is cut.
    supporting,  ///< A hook, check, open or close step, which has its own result.
    aggregate,   ///< Represents all the work of a source, which names and counts that work itself.
  };

 private:
  struct entry {
    std::string name;
    kind work_kind;
    time_point start_time;
    std::stop_source cancel;
    bool is_cut = false;
  };

 public:
  /// Registers one unit of work until it is destroyed. It may outlive the lifecycle.
  class holder {
   public:
    holder(holder&&) noexcept = default;
    holder& operator=(holder&&) = delete;
    ~holder();

    /// Returns a token that is signalled at the cut.
    [[nodiscard]] std::stop_token token() const noexcept { return entry_->cancel.get_token(); }
    /// Returns the source of `token()`, with which the owner can cancel the work early.
    [[nodiscard]] std::stop_source source() const noexcept { return entry_->cancel; }
    /// Makes the work count as failed, as well as finished, when this holder is destroyed.
    void mark_failed() noexcept { failed_ = true; }

   private:
    friend work_tracker;
    holder(std::shared_ptr<work_tracker> tracker, std::list<entry>::iterator position)
        : tracker_{std::move(tracker)}, entry_{position} {}

    std::shared_ptr<work_tracker> tracker_;
    std::list<entry>::iterator entry_;
    bool failed_ = false;
  };

  /// `on_idle` is called, under the tracker's lock, when the last work ends after `watch_for_idle`.
  work_tracker(std::shared_ptr<const scheduler> time_source, std::function<void()> on_idle);

  /// Registers `counted` work. Returns nullopt once last call has ended, and the work must then not start.
  [[nodiscard]] std::optional<holder> try_hold(std::string name);
  /// Registers work of any kind, even after last call has ended.
  [[nodiscard]] holder hold(std::string name, kind work_kind);

  /// Adds a source that counts its own requests, which avoids a lock for each request. The source must hold one
  /// `aggregate` holder while it has any work. `source` is called on any thread, under the tracker's lock, until the
  /// returned handle is destroyed; its final counts are retained.
  [[nodiscard]] std::shared_ptr<void> add_source(std::function<work_summary()> source);

  /// Adds `item` to the cut work of the stop report.
  void record_cut(const work_item& item);
  /// Records a connection that was cut because an allocation failed. Unlike `record_cut`, it allocates no memory.
  void record_allocation_failure() noexcept;
  /// Counts work that was cut while the service was not stopping. It is in the metrics, and not in the stop report.
  void count_cut_before_stop(std::uint64_t count) noexcept;
  /// Returns the count of all work that has been cut, before and during the stop.
  [[nodiscard]] std::uint64_t get_total_cut_count() const;

  /// Returns the counts and the running work, including those of the sources.
  [[nodiscard]] work_summary get_summary() const;
  /// Returns the work that the stop report lists as cut, in descending order of count.
  [[nodiscard]] std::vector<work_item> get_cut_items() const;
  /// Returns true if no holder exists.
  [[nodiscard]] bool is_idle() const;

  /// Enables the `on_idle` callback.
  void watch_for_idle();
  /// If no holder exists, rejects `counted` work from now on and returns true.
  bool close_if_idle();
  /// Rejects `counted` work from now on, records the running `counted` work as cut, and signals every holder's token.
  void cancel_all();

 private:
  holder add(std::string name, kind work_kind);

  std::shared_ptr<const scheduler> time_source_;
  std::function<void()> on_idle_;
  mutable std::mutex mutex_;
  std::list<entry> entries_;
  std::list<std::function<work_summary()>> sources_;
  std::map<std::string, work_item> cut_items_;
  work_counts counts_;
  std::uint64_t allocation_failure_count_ = 0;
  std::uint64_t cut_before_stop_count_ = 0;
  bool is_watching_ = false;
  bool is_closed_ = false;
};

}  // namespace lastcall
