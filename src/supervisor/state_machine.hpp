#pragma once

#include <algorithm>
#include <utility>

namespace lastcall::cli {

/// A state that changes only along `Transitions`, an array of (from, to) pairs. It starts at the first pair's `from`.
template <const auto& Transitions>
class state_machine {
 public:
  using state_type = decltype(Transitions.front().first);

  [[nodiscard]] constexpr state_type get() const noexcept { return state_; }
  constexpr bool operator==(state_type other) const noexcept { return state_ == other; }

  /// Returns true if `Transitions` has a transition from the current state to `next`.
  [[nodiscard]] constexpr bool can_move_to(state_type next) const noexcept {
    return std::ranges::contains(Transitions, std::pair{state_, next});
  }

  /// Returns false, and changes nothing, unless `can_move_to(next)` is true.
  constexpr bool move_to(state_type next) noexcept {
    if (!can_move_to(next)) return false;
    state_ = next;
    return true;
  }

 private:
  state_type state_ = Transitions.front().first;
};

}  // namespace lastcall::cli
