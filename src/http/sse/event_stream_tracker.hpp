#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

namespace lastcall::http {

/// Tracks the event boundaries of a `text/event-stream`, and whether any event has had an `id` field.
class event_stream_tracker {
 public:
  /// Consumes all of `bytes`. Returns the last offset in them, from 0 to their size, that is between two events.
  std::optional<std::size_t> consume(std::string_view bytes) noexcept {
    std::optional<std::size_t> boundary;
    if (is_between_events()) boundary = 0;
    for (std::size_t offset = 0; offset < bytes.size();) {
      if (line_ == line_state::other_field) {
        const std::string_view remaining = bytes.substr(offset);
        offset += static_cast<std::size_t>(std::ranges::find_if(remaining, is_line_end) - remaining.begin());
        if (offset == bytes.size()) break;
      }
      consume_byte(bytes[offset++]);
      if (is_between_events()) boundary = offset;
    }
    return boundary;
  }

  /// Returns true at an event boundary. A comment line alone does not start an event.
  [[nodiscard]] bool is_between_events() const noexcept { return line_ <= line_state::after_cr && !is_in_event_; }
  /// Returns true if a complete event has had an `id`, from which a client can resume.
  [[nodiscard]] bool has_id() const noexcept { return id_ == id_state::dispatched; }

 private:
  enum class line_state : std::uint8_t { start, after_cr, after_i, after_id, other_field };
  enum class id_state : std::uint8_t { none, in_current_event, dispatched };

  static constexpr bool is_line_end(char byte) noexcept { return byte == '\r' || byte == '\n'; }

  void consume_byte(char byte) noexcept {
    const line_state previous = std::exchange(line_, line_state::other_field);
    const bool starts_line = previous <= line_state::after_cr;
    if (is_line_end(byte)) {
      line_ = byte == '\r' ? line_state::after_cr : line_state::start;
      if (starts_line && (previous != line_state::after_cr || byte == '\r')) end_event();
    } else if (starts_line) {
      is_in_event_ = is_in_event_ || byte != ':';
      if (byte == 'i') line_ = line_state::after_i;
    } else if (previous == line_state::after_i && byte == 'd') {
      line_ = line_state::after_id;
    } else if (previous == line_state::after_id && byte == ':') {
      id_ = std::max(id_, id_state::in_current_event);
    }
  }

  void end_event() noexcept {
    is_in_event_ = false;
    if (id_ == id_state::in_current_event) id_ = id_state::dispatched;
  }

  line_state line_ = line_state::start;
  id_state id_ = id_state::none;
  bool is_in_event_ = false;
};

}  // namespace lastcall::http
