// The parts of an exchange for `lastcall::file`. A file response is always streamed, so that middleware behaves alike
// whether or not the file is cached, but a body that is already in memory is sent with no coroutine and no pipe.

#include "server/file/file_cache.hpp"
#include "server/request/dispatcher.hpp"
#include "server/request/exchange.hpp"
#include "server/request/producer.hpp"

namespace lastcall {

file_cache* exchange::get_file_cache() const {
  return dispatcher_.is_on_loop_thread() ? &dispatcher_.get_file_cache() : nullptr;
}

const file_slice* exchange::find_stored_body() const noexcept {
  const response& outgoing = state_->response.get_response();
  const auto body_producer = outgoing.get_producer();
  if (!body_producer || !body_producer->stored_body.content || outgoing.get_filter_factory() != nullptr) return nullptr;
  const file_slice& slice = body_producer->stored_body;
  return !slice.content->snapshot || can_send_snapshot() ? &slice : nullptr;
}

}  // namespace lastcall
