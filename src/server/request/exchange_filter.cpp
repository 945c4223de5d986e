// Applies the body filter of a response: at once to a small buffered body, and through a pipe to any other body.

#include <exception>
#include <memory>
#include <new>
#include <utility>

#include <lastcall/io/stream_closed.hpp>

#include "http/http1/response_writer.hpp"
#include "io/pipe_filter.hpp"
#include "server/connection/session_host.hpp"
#include "server/request/dispatcher.hpp"
#include "server/request/exchange.hpp"

namespace lastcall {
namespace {

void filter_in_place(body_filter& filter, response& outgoing) {
  std::string output;
  filter.process_chunk(outgoing.body(), true, output);
  outgoing.body().swap(output);
  outgoing.remove_body_filters();
}

}  // namespace

[[gnu::noinline]] void exchange::filter_buffered_body() {
  response& outgoing = get_response();
  if (outgoing.is_streamed() || state_->host == nullptr || !http::may_have_body(outgoing.status())) return;
  const bool is_head = method() == "HEAD";
  if (is_head && outgoing.body().empty()) return;
  try {
    auto filter = (*outgoing.get_filter_factory())(outgoing.body().size());
    if (outgoing.body().size() <= filter->get_max_inline_size()) return filter_in_place(*filter, outgoing);
    if (is_head) return;

    const auto pipe = make_pipe(byte_pipe::direction::to_client);
    attach_filter(*pipe, std::move(filter));
    pipe->push(std::exchange(outgoing.body(), {}));
    pipe->finish();
    pipe->mark_started();
    state_->response.begin_stream(pipe, nullptr);
  } catch (...) {
    record_filter_failure(std::current_exception());
    set_server_response(make_exception_response());
  }
}

// The server's own responses are small, and the exchange can be in any state, so they never use a pipe.
void exchange::filter_server_response() {
  response& outgoing = get_response();
  if (outgoing.get_filter_factory() == nullptr) return;
  try {
    filter_in_place(*(*outgoing.get_filter_factory())(outgoing.body().size()), outgoing);
  } catch (...) {
    // The headers describe the filter's output, so the unfiltered body must not be sent with them.
    outgoing.body().clear();
    outgoing.remove_body_filters();
    outgoing.remove_header("Content-Encoding").remove_header("Content-Type");
    dispatcher_.log_hook_failure("a body filter failed on a response of the server; sent no body", *this);
  }
}

void exchange::attach_filter(byte_pipe& pipe, std::unique_ptr<body_filter> filter) {
  pipe.set_filter(std::make_shared<pipe_filter>(
      std::move(filter), server_.lifecycle.get_work_tracker()->hold("body filter", work_tracker::kind::aggregate),
      pipe_filter::environment{
          .pool = dispatcher_.get_filter_pool(),
          .session_waker = get_session_waker(),
          .budget = server_.buffer_memory,
          .on_error = [this](const std::exception_ptr& failure) { record_filter_failure(failure); }}));
}

void exchange::record_filter_failure(const std::exception_ptr& failure) {
  request_recorder& recorder = state_->recorder;
  if (is_outcome_pending() || recorder.get_outcome() == request_outcome::finished) {
    recorder.set_outcome(request_outcome::failed);
  }
  recorder.log_failure(*this, *get_route(), failure);
}

bool exchange::is_filtering() const {
  const byte_pipe* const pipe = state_->response.get_pipe();
  return pipe != nullptr && !state_->cancellation.is_disconnected() && pipe->has_unfinished_filter();
}

// The session can have sent every byte that it has taken, and would then not count the response as undelivered.
void exchange::cut_filtered_response() {
  state_->response.get_pipe()->abort(std::make_exception_ptr(stream_closed{}));
  state_->recorder.record_cut(get_route());
  notify_session();
}

}  // namespace lastcall
