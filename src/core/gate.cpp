#include <utility>

#include <lastcall/core/gate.hpp>

namespace lastcall {

gate::gate(const lifecycle& service_lifecycle)
    : lifecycle_{&service_lifecycle}, source_registration_{service_lifecycle.get_work_tracker()->add_source([this] {
        return work_summary{.counts = {.rejected = rejected_count_.load()}};
      })} {}

std::optional<work_tracker::holder> gate::admit(std::string name) {
  const bool is_open = lifecycle_->became_ready() && lifecycle_->get_phase() < phase::last_call;
  auto holder = is_open ? lifecycle_->get_work_tracker()->try_hold(std::move(name)) : std::nullopt;
  if (!holder) ++rejected_count_;
  return holder;
}

}  // namespace lastcall
