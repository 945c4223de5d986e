// The error path of an exchange: converts exceptions to responses, applies `on_error`, passes the server's own
// responses through response middleware, and classifies failures.

#include <exception>
#include <format>
#include <ranges>
#include <span>
#include <stdexcept>
#include <utility>
#include <variant>

#include <lastcall/core/from_text.hpp>
#include <lastcall/http/upstream_error.hpp>
#include <lastcall/io/timeout_error.hpp>

#include "server/request/dispatcher.hpp"
#include "server/request/exchange.hpp"
#include "server/request/request_snapshot.hpp"

namespace lastcall {
namespace {

/// Adds to `custom` the headers of `original` that it lacks, such as `Allow` and `Retry-After`.
void inherit_error_headers(const response& original, response& custom) {
  const header_list custom_headers = custom.headers();
  for (const header_field field : original.headers()) {
    const bool is_inherited =
        equal_ignoring_case(field.name, "Set-Cookie") ||
        (!equal_ignoring_case(field.name, "Content-Type") && !custom_headers.find_value(field.name));
    if (is_inherited) custom.add_header(field.name, field.value);
  }
  if (original.closes_connection()) custom.set_header("Connection", "close");
}

bool is_http_error(const std::exception_ptr& failure) noexcept {
  try {
    std::rethrow_exception(failure);
  } catch (const http_error&) {
    return true;
  } catch (...) {
    return false;
  }
}

}  // namespace

[[gnu::cold, gnu::noinline]] response exchange::make_exception_response() const {
  const auto make_failure = [this](int status, std::string_view message) {
    return cancelled() ? make_cancellation_response() : error(status, message);
  };
  response result;
  try {
    throw;
  } catch (const http_error& failure) {
    const bool is_valid = failure.status() >= 400 && failure.status() <= 599;
    result = is_valid ? error(failure.status(), failure.what(), failure.fields()) : error(500, "internal error");
  } catch (const overloaded&) {
    result = state_->cancellation.has_handler_started() ? error(500, "internal error")
                                                        : make_unavailable_response("the service is overloaded");
  } catch (const timeout_error&) {
    result = make_failure(504, "the request timed out");
  } catch (const upstream_error&) {
    result = make_failure(502, "a call to another service failed");
  } catch (...) {
    result = make_failure(500, "internal error");
  }
  result.set_error(std::current_exception());
  return result;
}

const route_group* exchange::find_group() const {
  return server_.routes.find_group(get_route(), parts_);
}

[[gnu::cold, gnu::noinline]] void exchange::apply_error_handler(request& incoming, response& outgoing) {
  if (!server_.routes.has_response_hooks()) return;
  const error_handler* const handler = find_error_handler(find_group());
  if (handler == nullptr) return;
  error_info details = *outgoing.get_error_info();
  details.status = outgoing.status();
  details.exception = outgoing.error();
  state_->original_error_status = details.status;
  try {
    response custom = (*handler)(incoming, details);
    if (custom.is_streamed()) throw std::logic_error{"on_error must return a buffered body, not a stream or a file"};
    if (custom.status() < 300) custom.set_status(details.status);
    inherit_error_headers(outgoing, custom);
    custom.set_error(details.exception);
    outgoing = std::move(custom);
  } catch (...) {
    dispatcher_.log_hook_failure("on_error failed; sent the default response", *this);
  }
  // The handler runs once for each error, and never for its own result.
  outgoing.set_error_info(nullptr);
}

void exchange::set_server_response(response&& value) {
  set_response(std::move(value));
  const route* const target = get_route();
  if (!server_.routes.has_response_hooks() || (target != nullptr && target->is_probe())) return;

  const bool may_be_running = state_->has_saved_values && state_->cancellation.get_reason() != cancel_reason::none;
  const detail::request_values& values = may_be_running ? saved_values_ : values_;
  request_snapshot snapshot{*this, values};
  shape_error(snapshot, get_response());
  const route_group* const innermost = target != nullptr ? target->group : find_group();
  for (const route_group* group = innermost; group != nullptr; group = group->parent) {
    for (const detail::middleware& layer : group->middleware | std::views::reverse) {
      if (const auto* const function = std::get_if<detail::after_middleware>(&layer)) run_layer(*function, snapshot);
    }
  }
  if (const auto* const policy = find_cors_policy(find_group())) run_layer(policy->add_headers, snapshot);
  filter_server_response();
  snapshot_values_.append_range(std::span{snapshot.get_values()}.subspan(values.size()));
}

// A failure must not turn a 503, which promises that the handler never ran, into a 500. So the layer is skipped.
void exchange::run_layer(const detail::after_middleware& layer, request& incoming) {
  try {
    response modified = get_response();
    layer(incoming, modified);
    if (modified.is_streamed()) throw std::logic_error{"a response of the server cannot be replaced with a stream"};
    shape_error(incoming, modified);
    get_response() = std::move(modified);
  } catch (...) {
    dispatcher_.log_hook_failure("response middleware failed on a response of the server; skipped it", *this);
  }
}

void exchange::set_producer_failure() {
  response failure = make_exception_response();
  if (!was_committed()) return set_server_response(std::move(failure));
  // The head has been sent, so this response only determines the outcome.
  failure.set_error_info(nullptr);
  set_response(std::move(failure));
}

[[gnu::cold, gnu::noinline]] void exchange::classify_error_response() {
  request_recorder& recorder = state_->recorder;
  const cancel_reason reason = get_cancel_reason();
  const int status = get_response().status();
  const std::exception_ptr& failure = get_response().error();
  const bool is_unavailable = status == 503 || state_->original_error_status == 503;
  if (reason >= cancel_reason::budget) {
    recorder.record_cut(get_route());
  } else if (is_unavailable && !state_->cancellation.has_handler_started()) {
    recorder.set_outcome(request_outcome::rejected);
  } else if (reason == cancel_reason::timeout) {
    recorder.set_outcome(request_outcome::failed);
    recorder.log_failure(*this, *get_route(), "timed out");
  } else if (reason == cancel_reason::none && (status == 500 || (status > 500 && !is_http_error(failure)))) {
    recorder.set_outcome(request_outcome::failed);
    recorder.log_failure(*this, *get_route(), failure);
  } else {
    recorder.set_outcome(request_outcome::finished);
  }
}

[[gnu::cold, gnu::noinline]] void exchange::replace_oversized_response() {
  // An assignment could retain the capacity of the oversized body.
  const std::size_t body_size = std::exchange(get_response(), response{500}).body().size();
  state_->recorder.set_outcome(request_outcome::failed);
  set_server_response(error(500, "the response does not fit in memory"));
  server_.report_memory_shortage();
  state_->recorder.log_failure(
      *this, *get_route(),
      std::format("a response of {} bytes would raise the buffered total above twice MAX_BUFFERED_BYTES", body_size));
}

}  // namespace lastcall
