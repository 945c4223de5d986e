// A blocking call is an ordinary call on one of the service's event loops, for which the calling thread waits.

#include <exception>
#include <functional>
#include <future>
#include <stdexcept>
#include <utility>

#include <boost/asio/error.hpp>
#include <boost/system/system_error.hpp>

#include <lastcall/core/thread_pool.hpp>
#include <lastcall/service/client.hpp>

#include "client/call/call.hpp"
#include "io/spawn.hpp"
#include "service/client/client_state.hpp"

namespace lastcall {
namespace {

/// Returns the token that cancels a blocking call: `selected`, or else that of the thread's job or of `parent`.
std::stop_token select_cancel_token(const std::optional<std::stop_token>& selected, const request* parent) {
  if (selected) return *selected;
  if (const context* const job = thread_pool::get_current_job_context()) return job->cancel;
  return parent != nullptr ? parent->stop_token() : std::stop_token{};
}

/// Runs the coroutine `work` on the loop of `part`, and blocks until it has ended. Rethrows its exception.
void run_on_client_loop(http_client::loop_client& part, const std::stop_token& cancel,
                        std::move_only_function<task<>()> work) {
  if (event_loop::get_current() != nullptr) {
    throw std::logic_error{"a blocking call would block the event loop; use co_await, or an lc::blocking handler"};
  }
  if (cancel.stop_requested()) throw boost::system::system_error{asio::error::operation_aborted};
  std::promise<std::exception_ptr> outcome;
  auto future = outcome.get_future();
  completion on_complete = [promise = std::move(outcome)](std::exception_ptr error) mutable {
    promise.set_value(std::move(error));
  };
  const bool is_posted = part.get_mailbox().try_post([cancel, make_task = std::move(work),
                                                      done = std::move(on_complete)] mutable {
    spawn(event_loop::get_current()->get_io_context().get_executor(), std::move(make_task), cancel, std::move(done));
  });
  if (!is_posted) throw std::logic_error{"the HTTP client has been closed"};
  if (const std::exception_ptr failure = future.get()) std::rethrow_exception(failure);
}

/// Runs a call until `receive_response` has returned, and then passes it to `take_result` on its loop.
void run_blocking_call(detail::client_state& state, const detail::call_arguments& arguments,
                       http_client::response_mode mode, const std::stop_token& cancel,
                       const std::function<void(const std::shared_ptr<http_client::call>&)>& take_result) {
  auto outgoing = state.make_request(arguments);
  const auto part = state.select_loop_client();
  call_body& body = arguments.body;
  std::shared_ptr<http_client::call> uploading_call;
  // The source runs on this thread, because it could wait for ever for a second thread of a full pool.
  if (body.blocking_source) {
    run_on_client_loop(*part, cancel, [&] {
      uploading_call = http_client::call::make_shared_call(part, std::move(outgoing), mode);
      return uploading_call->begin_body();
    });
    for (bool expects_chunk = true; expects_chunk;) {
      run_on_client_loop(*part, cancel, [&, data = body.blocking_source()] mutable -> task<> {
        expects_chunk = co_await uploading_call->write_body(std::move(data));
      });
    }
  }
  run_on_client_loop(*part, cancel, [&] -> task<> {
    const auto current = uploading_call ? std::move(uploading_call)
                                        : http_client::call::make_shared_call(part, std::move(outgoing), mode);
    if (body.source) co_await current->send_body(std::move(body.source));
    co_await current->receive_response();
    take_result(current);
  });
}

}  // namespace

client_response blocking_client::send_call(const detail::call_arguments& arguments) const {
  client_response result;
  run_blocking_call(*state_, arguments, http_client::response_mode::buffered,
                    select_cancel_token(cancel_, arguments.parent),
                    [&result](const auto& finished) { result = finished->take_response(); });
  return result;
}

blocking_client_stream blocking_client::open_call(const detail::call_arguments& arguments) const {
  std::optional<blocking_client_stream> result;
  run_blocking_call(*state_, arguments, http_client::response_mode::streamed,
                    select_cancel_token(cancel_, arguments.parent),
                    [&](const auto& opened) { result.emplace(opened->take_head(), opened, cancel_); });
  return std::move(result).value();
}

std::optional<std::string> blocking_client_stream::read() const {
  std::optional<std::string> data;
  run_on_client_loop(call_->get_client(), select_cancel_token(cancel_, nullptr),
                     [&] -> task<> { data = co_await call_->read_body(); });
  return data;
}

}  // namespace lastcall
