#pragma once

#include <lastcall/server/routes.hpp>

#include "simulation.hpp"

namespace lastcall::fuzz {

/// The state that handlers modify. It needs no lock, because the event loop waits for each job of the thread pool.
struct handler_state {
  simulation_result result;
  bool has_pool_job = false;
};

/// Adds a route for each kind of handler. The handlers record their calls in `state`.
void add_handlers(routes& app, handler_state& state);

}  // namespace lastcall::fuzz
