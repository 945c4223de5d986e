#include "core/step_sequence.hpp"

namespace lastcall {

void step_sequence::add(named_step new_step) {
  const std::scoped_lock lock{mutex_};
  results_.push_back({.name = new_step.name});
  steps_.push_back(std::move(new_step));
}

void step_sequence::run(callbacks sequence_callbacks) {
  callbacks_ = std::move(sequence_callbacks);
  run_from(0);
}

void step_sequence::run_from(std::size_t index) {
  auto options = index < steps_.size() ? callbacks_.get_step_options(steps_.size() - index) : std::nullopt;
  if (!options) {
    if (callbacks_.on_end) callbacks_.on_end();
    return;
  }
  store_result(index, {.name = steps_[index].name, .outcome = outcome::overran});
  cancel_source_ = runner_.run(steps_[index], std::move(*options), [this, index](const step_result& result) {
    cancel_source_ = std::stop_source{std::nostopstate};
    store_result(index, result);
    if (callbacks_.on_result) callbacks_.on_result(result);
    run_from(index + 1);
  });
}

void step_sequence::store_result(std::size_t index, step_result result) {
  const std::scoped_lock lock{mutex_};
  results_[index] = std::move(result);
}

std::vector<step_result> step_sequence::get_results() const {
  const std::scoped_lock lock{mutex_};
  return results_;
}

}  // namespace lastcall
