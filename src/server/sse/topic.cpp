#include <algorithm>
#include <cstdint>
#include <list>
#include <mutex>
#include <utility>

#include <lastcall/server/subscription.hpp>

#include "http/sse/event_history.hpp"
#include "io/byte_pipe.hpp"
#include "io/wakeup.hpp"

namespace lastcall {

struct topic::shared_state {
  /// Replays the history to a subscriber, and keeps it in `subscribers` until its coroutine ends.
  class registration {
   public:
    registration(shared_state& owner, byte_pipe& pipe, std::string_view last_event_id, std::size_t buffer_limit)
        : topic_{owner} {
      const std::scoped_lock lock{topic_.mutex};
      topic_.max_buffered_bytes = buffer_limit;
      first_sequence_number_ = topic_.history.find_resume_point(last_event_id);
      for (const auto& entry : topic_.history.get_entries_from(first_sequence_number_)) pipe.push(entry.text);
      iterator_ = topic_.subscribers.insert(topic_.subscribers.end(), &pipe);
    }
    registration(const registration&) = delete;
    registration& operator=(const registration&) = delete;
    ~registration() {
      const std::scoped_lock lock{topic_.mutex};
      topic_.subscribers.erase(iterator_);
      topic_.history.record_disconnect(first_sequence_number_);
    }

   private:
    shared_state& topic_;
    std::list<byte_pipe*>::iterator iterator_;
    std::uint64_t first_sequence_number_ = 0;
  };

  http::event_history history;
  std::size_t max_behind_bytes = 0;
  std::size_t max_buffered_bytes = 0;
  std::size_t buffered_bytes = 0;  ///< The unsent bytes of all subscribers, measured before the last event.
  std::mutex mutex;
  std::list<byte_pipe*> subscribers;
};

topic::topic(std::size_t history, std::size_t max_behind_bytes)
    : state_{std::make_shared<shared_state>(http::event_history{history}, max_behind_bytes)} {}

void topic::publish(const event& published) const {
  std::string text = to_text(published);
  const std::scoped_lock lock{state_->mutex};
  text = state_->history.append_event(published, std::move(text));
  std::size_t max_behind_bytes = state_->max_behind_bytes;
  const std::size_t total_limit = state_->max_buffered_bytes / 2;  // A string's capacity can be twice its size.
  if (state_->buffered_bytes > total_limit && !state_->subscribers.empty()) {
    max_behind_bytes = std::min(max_behind_bytes, total_limit / state_->subscribers.size());
  }
  state_->buffered_bytes = 0;
  for (byte_pipe* pipe : state_->subscribers) {
    const std::size_t unsent_bytes = pipe->size();
    state_->buffered_bytes += unsent_bytes;
    if (unsent_bytes > max_behind_bytes) {
      pipe->finish();
    } else {
      pipe->push(text);
    }
  }
}

std::size_t topic::subscribers() const {
  const std::scoped_lock lock{state_->mutex};
  return state_->subscribers.size();
}

task<> subscriber::follow(topic source) const {
  const topic::shared_state::registration registration{*source.state_, *pipe_, last_event_id_header_,
                                                       max_buffered_bytes_};
  co_await wakeup{}.wait();  // Only cancellation ends this wait.
}

}  // namespace lastcall
