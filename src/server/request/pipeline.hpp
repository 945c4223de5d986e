#pragma once

// Composes a handler and its middleware into one handler. The result is a plain function, which needs no coroutine,
// unless one of its parts can suspend.

#include <lastcall/core/thread_pool.hpp>
#include <lastcall/server/middleware.hpp>

namespace lastcall {

/// Returns a handler that calls `user_handler` unless the request has been cancelled. A blocking handler runs on
/// `pool`, or on the service's pool if `pool` is null.
detail::handler wrap_user_handler(detail::handler user_handler, thread_pool* pool);

/// Returns a handler that runs `layer` around `inner`. `layer` must outlive the result.
detail::handler apply_middleware(detail::handler inner, const detail::middleware& layer);
/// As `apply_middleware`, for response middleware.
detail::handler apply_response_layer(detail::handler inner, const detail::after_middleware& layer);

}  // namespace lastcall
