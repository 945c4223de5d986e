#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <utility>

#include <lastcall/core/time.hpp>

#include "proxy/upstream/backend.hpp"

namespace lastcall::proxy {

/// Maps session ids to the backends that hold the sessions. An entry stays until it has been unused for
/// `min_idle_time`, or `min_capacity` other entries have been used. All functions are thread-safe.
class session_table {
 public:
  static constexpr std::chrono::minutes min_idle_time{5};
  static constexpr std::size_t min_capacity = 100'000;

  void add_session(std::string id, std::weak_ptr<const backend> owner, time_point now) {
    const std::scoped_lock lock{mutex_};
    rotate_if_due(now);
    recent_.insert_or_assign(std::move(id), std::move(owner));
  }

  /// Returns an empty pointer if `id` is unknown.
  [[nodiscard]] std::weak_ptr<const backend> find_backend(const std::string& id, time_point now) {
    const std::scoped_lock lock{mutex_};
    if (auto entry = older_.extract(id)) recent_.insert(std::move(entry));
    const auto entry = recent_.find(id);
    auto owner = entry != recent_.end() ? entry->second : std::weak_ptr<const backend>{};
    rotate_if_due(now);
    return owner;
  }

 private:
  void rotate_if_due(time_point now) {
    if (now < rotation_due_ && recent_.size() < min_capacity) return;
    older_ = std::exchange(recent_, {});
    rotation_due_ = now + min_idle_time;
  }

  std::mutex mutex_;
  std::unordered_map<std::string, std::weak_ptr<const backend>> recent_;  ///< The entries used since the last rotation.
  std::unordered_map<std::string, std::weak_ptr<const backend>> older_;
  time_point rotation_due_ = time_point::min();
};

}  // namespace lastcall::proxy
