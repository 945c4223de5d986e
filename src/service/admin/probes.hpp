#pragma once

#include <lastcall/core/lifecycle.hpp>

#include "server/request/route_table.hpp"
#include "service/tasks/executors.hpp"

namespace lastcall {

/// Adds `/readyz` and `/livez` to `routes`. `/livez` fails while a handler loop has been stalled for `stall_timeout`.
void add_probes(route_table& routes, const lifecycle& source, const executors& threads, duration stall_timeout);

}  // namespace lastcall
