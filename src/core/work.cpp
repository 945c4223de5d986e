#include <algorithm>
#include <cassert>
#include <format>
#include <ranges>

#include <lastcall/core/work.hpp>

namespace lastcall {
namespace {

void merge_item(std::map<std::string, work_item>& items, const work_item& item) {
  const auto [position, is_new] = items.try_emplace(item.name, item);
  if (is_new) return;
  position->second.count += item.count;
  position->second.age = std::max(position->second.age, item.age);
}

std::vector<work_item> sort_by_descending_count(const std::map<std::string, work_item>& items) {
  auto list = items | std::views::values | std::ranges::to<std::vector>();
  std::ranges::stable_sort(list, std::greater{}, &work_item::count);
  return list;
}

}  // namespace

work_counts& work_counts::operator+=(const work_counts& other) noexcept {
  finished += other.finished;
  rejected += other.rejected;
  failed += other.failed;
  return *this;
}

work_counts operator-(const work_counts& left, const work_counts& right) noexcept {
  return {.finished = left.finished - right.finished,
          .rejected = left.rejected - right.rejected,
          .failed = left.failed - right.failed};
}

std::string to_text(const std::vector<work_item>& items) {
  constexpr std::size_t max_item_count = 8;
  std::string text;
  for (const work_item& item : items | std::views::take(max_item_count)) {
    if (!text.empty()) text += ", ";
    text += item.name;
    if (item.count > 1) text += std::format(" x{}", item.count);
    if (item.age > duration::zero()) text += std::format(" ({})", to_text(item.age));
  }
  if (items.size() > max_item_count) text += std::format(" and {} more", items.size() - max_item_count);
  return text;
}

work_tracker::holder::~holder() {
  if (!tracker_) return;
  const std::scoped_lock lock{tracker_->mutex_};
  assert(!tracker_->entries_.empty());
  if (entry_->work_kind == kind::counted && !entry_->is_cut)
    tracker_->counts_ += {.finished = 1, .failed = failed_ ? 1U : 0U};
  tracker_->entries_.erase(entry_);
  if (tracker_->is_watching_ && tracker_->entries_.empty()) tracker_->on_idle_();
}

work_tracker::work_tracker(std::shared_ptr<const scheduler> time_source, std::function<void()> on_idle)
    : time_source_{std::move(time_source)}, on_idle_{std::move(on_idle)} {}

work_tracker::holder work_tracker::add(std::string name, kind work_kind) {
  entries_.push_back({.name = std::move(name), .work_kind = work_kind, .start_time = time_source_->now()});
  return {shared_from_this(), std::prev(entries_.end())};
}

std::optional<work_tracker::holder> work_tracker::try_hold(std::string name) {
  const std::scoped_lock lock{mutex_};
  if (is_closed_) return std::nullopt;
  return add(std::move(name), kind::counted);
}

work_tracker::holder work_tracker::hold(std::string name, kind work_kind) {
  const std::scoped_lock lock{mutex_};
  return add(std::move(name), work_kind);
}

std::shared_ptr<void> work_tracker::add_source(std::function<work_summary()> source) {
  const std::scoped_lock lock{mutex_};
  const auto position = sources_.insert(sources_.end(), std::move(source));
  return {&*position, [self = shared_from_this(), position](void*) {
            const std::scoped_lock removal_lock{self->mutex_};
            self->counts_ += (*position)().counts;
            self->sources_.erase(position);
          }};
}

void work_tracker::record_cut(const work_item& item) {
  const std::scoped_lock lock{mutex_};
  merge_item(cut_items_, item);
}

void work_tracker::record_allocation_failure() noexcept {
  const std::scoped_lock lock{mutex_};
  ++allocation_failure_count_;
}

void work_tracker::count_cut_before_stop(std::uint64_t count) noexcept {
  const std::scoped_lock lock{mutex_};
  cut_before_stop_count_ += count;
}

std::uint64_t work_tracker::get_total_cut_count() const {
  const std::scoped_lock lock{mutex_};
  std::uint64_t count = cut_before_stop_count_ + allocation_failure_count_;
  for (const work_item& item : cut_items_ | std::views::values) count += item.count;
  return count;
}

work_summary work_tracker::get_summary() const {
  const std::scoped_lock lock{mutex_};
  const time_point now = time_source_->now();
  work_summary total{.counts = counts_};
  std::map<std::string, work_item> running;
  for (const entry& item : entries_) {
    if (item.work_kind != kind::aggregate) merge_item(running, {.name = item.name, .age = now - item.start_time});
  }
  for (const auto& source : sources_) {
    const work_summary part = source();
    total.counts += part.counts;
    total.undelivered += part.undelivered;
    total.undelivered_from_stop += part.undelivered_from_stop;
    for (const work_item& item : part.running) merge_item(running, item);
  }
  // An aggregate holder whose source lists no work must still appear, or a stuck stop would look clean.
  if (running.empty() && !entries_.empty()) merge_item(running, {.name = entries_.front().name});
  total.running = sort_by_descending_count(running);
  return total;
}

std::vector<work_item> work_tracker::get_cut_items() const {
  const std::scoped_lock lock{mutex_};
  std::vector<work_item> items = sort_by_descending_count(cut_items_);
  if (allocation_failure_count_ > 0) {
    items.push_back({.name = "connection that failed to allocate memory", .count = allocation_failure_count_});
  }
  return items;
}

bool work_tracker::is_idle() const {
  const std::scoped_lock lock{mutex_};
  return entries_.empty();
}

void work_tracker::watch_for_idle() {
  const std::scoped_lock lock{mutex_};
  is_watching_ = true;
}

bool work_tracker::close_if_idle() {
  const std::scoped_lock lock{mutex_};
  is_closed_ = is_closed_ || entries_.empty();
  return entries_.empty();
}

void work_tracker::cancel_all() {
  std::vector<std::stop_source> sources;
  {
    const std::scoped_lock lock{mutex_};
    is_closed_ = true;
    const time_point now = time_source_->now();
    for (entry& item : entries_) {
      if (item.work_kind == kind::counted && !std::exchange(item.is_cut, true)) {
        merge_item(cut_items_, {.name = item.name, .age = now - item.start_time});
      }
      sources.push_back(item.cancel);
    }
  }
  // Cancel the newest first, so that a queued job is removed before a running job frees its thread.
  for (auto& source : sources | std::views::reverse) source.request_stop();
}

}  // namespace lastcall
