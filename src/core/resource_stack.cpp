#include "core/resource_stack.hpp"

#include <cassert>
#include <format>
#include <ranges>

namespace lastcall {

void resource_stack::add(std::string name, step open, step close) {
  resources_.push_back(
      {.open = {.name = name, .run = std::move(open)}, .close = {.name = std::move(name), .run = std::move(close)}});
}

void resource_stack::open_all(std::function<void(std::string)> on_end) {
  on_end_ = std::move(on_end);
  open_next();
}

void resource_stack::open_next() {
  assert(open_count_ <= resources_.size());
  if (open_count_ == resources_.size()) {
    on_end_("");
    return;
  }
  cancel_source_ =
      runner_.run(resources_[open_count_].open, {.activity = "opening"}, [this](const step_result& result) {
        if (result.outcome == outcome::done) ++open_count_;
        if (!on_end_) return;
        if (result.outcome == outcome::done) {
          open_next();
        } else {
          on_end_(std::format("could not open {}: {}", result.name, result.error));
        }
      });
}

void resource_stack::stop_opening() {
  assert(runner_.get_scheduler().owns_this_thread());
  on_end_ = nullptr;
  if (open_count_ < resources_.size()) cancel_source_.request_stop();
}

std::string resource_stack::get_opening_name() const {
  return open_count_ < resources_.size() ? resources_[open_count_].open.name : "";
}

std::vector<named_step> resource_stack::get_close_steps() const {
  return resources_ | std::views::take(open_count_.load()) | std::views::reverse |
         std::views::transform(&resource::close) | std::ranges::to<std::vector>();
}

}  // namespace lastcall
