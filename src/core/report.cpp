#include <algorithm>
#include <array>
#include <format>
#include <ranges>

#include <lastcall/core/report.hpp>

namespace lastcall {
namespace {

std::int64_t round_to_milliseconds(duration interval) {
  return std::chrono::round<std::chrono::milliseconds>(interval).count();
}

log_fields to_fields(const work_item& item) {
  log_fields fields{{"name", item.name}, {"count", static_cast<std::int64_t>(item.count)}};
  if (item.age > duration::zero()) fields.emplace_back("age_ms", round_to_milliseconds(item.age));
  return fields;
}

log_fields to_fields(const step_result& result) {
  log_fields fields{{"name", result.name},
                    {"outcome", std::string{to_string(result.outcome)}},
                    {"ms", round_to_milliseconds(result.elapsed)}};
  fields.append_range(result.error_fields);
  if (result.error_fields.empty() && !result.error.empty()) fields.emplace_back("error", result.error);
  return fields;
}

void add_list(log_fields& fields, const char* key, const auto& items) {
  if (items.empty()) return;
  fields.emplace_back(key, items | std::views::transform([](const auto& item) { return to_fields(item); }) |
                               std::ranges::to<std::vector>());
}

}  // namespace

std::string_view to_string(outcome value) noexcept {
  return std::array{"done", "failed", "overran", "skipped"}[std::to_underlying(value)];
}

int report::exit_code() const noexcept {
  const auto is_done = [](const step_result& result) { return result.outcome == outcome::done; };
  const bool is_clean = failure.empty() && cut.empty() && stuck.empty() && std::ranges::all_of(hooks, is_done) &&
                        std::ranges::all_of(resources, is_done);
  return is_clean ? 0 : 1;
}

log_record report::to_log() const {
  log_fields fields{{"exit_code", exit_code()}, {"cause", cause}};
  if (!failure.empty()) fields.emplace_back("failure", failure);
  fields.append_range(log_fields{
      {"finished", static_cast<std::int64_t>(during_stop.finished)},
      {"rejected", static_cast<std::int64_t>(during_stop.rejected)},
      {"total_finished", static_cast<std::int64_t>(in_total.finished)},
      {"total_failed", static_cast<std::int64_t>(in_total.failed)},
      {"lame_duck_ms", round_to_milliseconds(lame_duck_time)},
      {"last_call_ms", round_to_milliseconds(last_call_time)},
      {"cut_ms", round_to_milliseconds(cut_time)},
      {"close_ms", round_to_milliseconds(close_time)},
      {"traffic_ms", round_to_milliseconds(traffic_time)},
  });
  add_list(fields, "cut", cut);
  add_list(fields, "stuck", stuck);
  add_list(fields, "hooks", hooks);
  add_list(fields, "resources", resources);
  return {.level = exit_code() == 0 ? log_level::info : log_level::error,
          .message = "stopped",
          .fields = std::move(fields),
          .essential = true};
}

}  // namespace lastcall
