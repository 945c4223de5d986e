#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <ranges>
#include <string>
#include <string_view>

#include <lastcall/http/event.hpp>

namespace lastcall::http {

/// The recent events of one topic, for replay to clients that reconnect. Not thread-safe.
///
/// An application's event ids often restart with the process, so they cannot identify an event. Each event that has an
/// id is therefore followed by a block with only a cursor: `id: <event id>~lc<history instance>-<sequence number>`.
/// That block dispatches no event, but it sets the value that the client returns in `Last-Event-ID`.
class event_history {
 public:
  struct entry {
    std::uint64_t sequence_number = 0;
    std::string event_id;
    std::string text;
    bool sent_to_former_subscriber = false;
  };

  explicit event_history(std::size_t capacity);

  /// Records `published`, and returns the text to send to the current subscribers. `text` is `to_text(published)`.
  std::string append_event(const event& published, std::string text);

  /// Returns the sequence number of the first event to send to a client with this `Last-Event-ID`. If the header is not
  /// known to come from this history, that is the oldest event.
  [[nodiscard]] std::uint64_t find_resume_point(std::string_view last_event_id) const;

  [[nodiscard]] auto get_entries_from(std::uint64_t sequence_number) const {
    return std::ranges::subrange{std::ranges::lower_bound(entries_, sequence_number, {}, &entry::sequence_number),
                                 entries_.end()};
  }

  /// Records that a subscriber has disconnected after it was sent the events from `first_sequence_number` on.
  void record_disconnect(std::uint64_t first_sequence_number);

 private:
  std::size_t capacity_;
  std::string instance_id_;
  std::uint64_t next_sequence_number_ = 0;
  std::deque<entry> entries_;
};

/// Returns the application's event id from a `Last-Event-ID` header, which may be a cursor.
std::string_view strip_event_cursor(std::string_view last_event_id);

}  // namespace lastcall::http
