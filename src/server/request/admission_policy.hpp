#pragma once

#include <cassert>
#include <cstddef>
#include <cstdint>

#include "io/cache_line.hpp"
#include "server/request/route_table.hpp"
#include "server/server_context.hpp"

namespace lastcall {

/// Every decision except `accepted` results in a 503, and the handler does not run.
enum class admission_decision : std::uint8_t {
  accepted,
  overloaded,
  starting,
  stopping,
  cut,  ///< The route would have served the request, but the cut has begun. The stop report counts it as lost.
};

/// Decides whether the requests of one event loop may run, from the lifecycle phase, the route's drain policy, the
/// handler count and the memory budgets. It only decides: `exchange` and `http2_session` apply the decisions.
class admission_policy {
 public:
  explicit admission_policy(const server_context& server);

  /// `is_late` is true for a request that was opened at or after last call.
  [[nodiscard]] admission_decision check_request(const route& target, bool is_late) const {
    if (target.is_probe()) return admission_decision::accepted;
    if (orphan_count_ >= max_orphans_) [[unlikely]] {
      return admission_decision::overloaded;
    }
    const phase current = server_.get_phase();
    const bool is_ready = server_.lifecycle.became_ready();
    if (is_ready && current < phase::last_call) [[likely]] {
      return admission_decision::accepted;
    }
    if (!is_ready) return current == phase::start ? admission_decision::starting : admission_decision::stopping;
    return check_drain_policy(target, is_late, current);
  }

  /// Returns false if a request of `request_size` bytes and its predicted response are too small to be charged.
  [[nodiscard]] bool needs_memory_check(const route& target, std::size_t request_size) const noexcept {
    return request_size + response_sizes_[target.index] >= memory_budget::min_charge || target.is_long_lived();
  }
  /// Returns true if a request that has been open for `age` may grow its charge from `charged_bytes` to `size`.
  [[nodiscard]] bool can_buffer_request(std::size_t size, std::size_t charged_bytes, duration age) const noexcept;
  /// Returns true if the predicted response of `target` fits. The request is already charged `charged_bytes`.
  [[nodiscard]] bool can_buffer_predicted_response(const route& target, std::size_t charged_bytes) const noexcept;
  /// Returns true if a response body of `size` bytes may be sent. The prediction cannot cover the first large response
  /// of a route, or the responses of many handlers that started together.
  [[nodiscard]] bool can_buffer_response(std::size_t size) const noexcept {
    return size <= memory_budget::max_stream_capacity || server_.buffer_memory->fits_hard_limit(size);
  }
  /// Returns true if the producer of a streamed response must wait for memory before it starts.
  [[nodiscard]] bool must_delay_producer(const route& target, std::size_t charged_bytes) const noexcept;

  /// Returns true if an HTTP/2 connection that already has streams may open another. `previous_head_size` is the
  /// header size of its newest stream.
  [[nodiscard]] bool can_buffer_stream(std::size_t previous_head_size) const noexcept;
  /// Returns true if the new requests of an HTTP/2 connection with `stream_count` streams get 503. A connection with
  /// few streams is served regardless of the handlers that other connections have started.
  [[nodiscard]] bool is_overloaded(std::size_t stream_count) const noexcept {
    constexpr std::size_t guaranteed_streams = 8;
    return stream_count > guaranteed_streams && handler_count_ >= max_handlers_;
  }

  /// The last response of a route predicts the memory that its next request needs.
  void record_response_size(const route& target, std::size_t size) noexcept { response_sizes_[target.index] = size; }
  void add_handler() noexcept { ++handler_count_; }
  void remove_handler() noexcept {
    assert(handler_count_ > 0);
    --handler_count_;
  }
  /// An orphan is a handler that has outlived its connection or its response, so no connection limit counts it.
  void add_orphan() noexcept { ++orphan_count_; }
  void remove_orphan() noexcept {
    assert(orphan_count_ > 0);
    --orphan_count_;
  }
  [[nodiscard]] std::size_t get_orphan_count() const noexcept { return orphan_count_; }

 private:
  [[nodiscard]] admission_decision check_drain_policy(const route& target, bool is_late, phase current) const;

  const server_context& server_;
  cache_aligned_vector<std::size_t> response_sizes_;  ///< Indexed by `route::index`.
  std::size_t max_handlers_;
  std::size_t max_orphans_;
  std::size_t handler_count_ = 0;
  std::size_t orphan_count_ = 0;
};

}  // namespace lastcall
