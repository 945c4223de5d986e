#include "supervisor/policy/instance_table.hpp"

#include <algorithm>
#include <cassert>
#include <utility>

namespace lastcall::cli {

instance_record& instance_table::add(instance_record record) {
  assert(!records_.contains(record.id) && find_pending(record.worker_index) == nullptr);
  const instance_id id = record.id;
  return records_.emplace(id, std::move(record)).first->second;
}

instance_record instance_table::remove(instance_id id) {
  assert(records_.contains(id));
  return std::move(records_.extract(id).mapped());
}

instance_record* instance_table::find(instance_id id) {
  const auto entry = records_.find(id);
  return entry == records_.end() ? nullptr : &entry->second;
}

instance_record* instance_table::find(instance_id id, instance_state state) {
  instance_record* record = find(id);
  return record != nullptr && record->state == state ? record : nullptr;
}

instance_record* instance_table::find_active(std::size_t worker_index) {
  for (instance_record& record : get_all()) {
    if (record.worker_index == worker_index && record.is_active()) return &record;
  }
  return nullptr;
}

instance_record* instance_table::find_pending(std::size_t worker_index) {
  for (instance_record& record : get_all()) {
    if (record.worker_index == worker_index && record.is_pending()) return &record;
  }
  return nullptr;
}

std::vector<instance_record*> instance_table::select(const predicate& condition) {
  std::vector<instance_record*> selected;
  for (instance_record& record : get_all()) {
    if (condition(record)) selected.push_back(&record);
  }
  return selected;
}

std::size_t instance_table::count(const predicate& condition) const {
  return static_cast<std::size_t>(std::ranges::count_if(get_all(), condition));
}

}  // namespace lastcall::cli
