#include "http/sse/event_history.hpp"

#include <algorithm>
#include <format>
#include <optional>
#include <random>
#include <ranges>
#include <utility>

#include <lastcall/core/from_text.hpp>

namespace lastcall::http {
namespace {

constexpr std::string_view cursor_separator = "~lc";
constexpr std::size_t instance_id_size = 16;

struct event_cursor {
  std::string_view event_id;
  std::string_view instance_id;
  std::uint64_t sequence_number = 0;
};

std::optional<event_cursor> parse_event_cursor(std::string_view text) {
  const std::size_t separator = text.rfind(cursor_separator);
  if (separator == std::string_view::npos) return std::nullopt;
  const std::string_view suffix = text.substr(separator + cursor_separator.size());
  if (suffix.find('-') != instance_id_size) return std::nullopt;
  const auto sequence_number = from_text<std::uint64_t>::parse(suffix.substr(instance_id_size + 1));
  if (!sequence_number) return std::nullopt;
  return event_cursor{text.substr(0, separator), suffix.substr(0, instance_id_size), *sequence_number};
}

std::string generate_instance_id() {
  std::random_device entropy;
  return std::format("{:08x}{:08x}", entropy(), entropy());
}

}  // namespace

event_history::event_history(std::size_t capacity) : capacity_{capacity}, instance_id_{generate_instance_id()} {}

std::string event_history::append_event(const event& published, std::string text) {
  if (capacity_ == 0) return text;
  if (!published.id.empty()) {
    text += std::format("id: {}{}{}-{}\n\n", published.id, cursor_separator, instance_id_, next_sequence_number_);
  }
  entries_.push_back({.sequence_number = next_sequence_number_++, .event_id = published.id, .text = text});
  if (entries_.size() > capacity_) entries_.pop_front();
  return text;
}

std::uint64_t event_history::find_resume_point(std::string_view last_event_id) const {
  if (last_event_id.empty()) return next_sequence_number_;
  if (const auto cursor = parse_event_cursor(last_event_id)) {
    const bool is_local = cursor->instance_id == instance_id_ && cursor->sequence_number < next_sequence_number_;
    return is_local ? cursor->sequence_number + 1 : 0;
  }
  // Some clients ignore a block with no data. Their id is from this history only if a former subscriber was sent it.
  const auto match = std::ranges::find(entries_, last_event_id, &entry::event_id);
  return match != entries_.end() && match->sent_to_former_subscriber ? match->sequence_number + 1 : 0;
}

void event_history::record_disconnect(std::uint64_t first_sequence_number) {
  for (entry& item : entries_ | std::views::reverse) {
    if (item.sequence_number < first_sequence_number) break;
    item.sent_to_former_subscriber = true;
  }
}

std::string_view strip_event_cursor(std::string_view last_event_id) {
  const auto cursor = parse_event_cursor(last_event_id);
  return cursor ? cursor->event_id : last_event_id;
}

}  // namespace lastcall::http
