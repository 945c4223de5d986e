#include <utility>

#include <lastcall/server/stream.hpp>
#include <lastcall/server/upload.hpp>

#include "core/current_route.hpp"
#include "server/request/exchange.hpp"
#include "server/request/producer.hpp"

namespace lastcall {

task<> writer::write(std::string chunk) const {
  return pipe_->write(std::move(chunk));
}

void blocking_writer::write(std::string chunk) const {
  pipe_->write_blocking(std::move(chunk));
}

upload::upload(request& incoming) : pipe_{exchange::from_request(incoming).get_upload_pipe()} {}

task<std::optional<std::string>> upload::read() const {
  return pipe_->read();
}

blocking_upload::blocking_upload(request& incoming) : pipe_{exchange::from_request(incoming).get_upload_pipe()} {}

std::optional<std::string> blocking_upload::read() const {
  return pipe_->read_blocking();
}

std::optional<std::uint64_t> get_body_length(const response& outgoing) noexcept {
  if (outgoing.is_streamed()) return outgoing.get_producer()->length;
  return outgoing.body().size();
}

double get_memory_pressure(const request& incoming) noexcept {
  const memory_budget& budget = exchange::from_request(incoming).get_memory_budget();
  return static_cast<double>(budget.get_used()) / static_cast<double>(budget.get_limit() + 1);
}

response detail::make_stream(std::string_view content_type, std::move_only_function<task<>(writer&)> produce,
                             std::optional<std::uint64_t> length) {
  auto run = [write_body = std::move(produce)](exchange&, const std::shared_ptr<byte_pipe>& pipe) mutable -> task<> {
    writer output{pipe};
    pipe->mark_started();
    co_await write_body(output);
  };
  return attach_producer({200, "", content_type}, {.run = std::move(run), .length = length});
}

response detail::make_blocking_stream(std::string_view content_type,
                                      std::move_only_function<void(blocking_writer&)> produce,
                                      std::optional<std::uint64_t> length) {
  auto run = [write_body = std::move(produce)](exchange& current, const std::shared_ptr<byte_pipe>& pipe) mutable {
    const route& target = *current.get_route();
    auto run_on_pool = [&write_body, &target, pipe](const std::stop_token&) {
      const route_scope scope{target.name};
      blocking_writer output{pipe};
      pipe->mark_started();
      write_body(output);
    };
    // The pool has already admitted a blocking handler, so its producer bypasses the queue limit: a 503 would be false.
    return run_blocking(target.settings.pool, std::move(run_on_pool), target.is_blocking,
                        std::move(current.get_response().get_producer()->pool_reservation));
  };
  return attach_producer({200, "", content_type}, {.run = std::move(run), .length = length, .is_blocking = true});
}

}  // namespace lastcall
