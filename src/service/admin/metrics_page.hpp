#pragma once

#include <lastcall/core/lifecycle.hpp>
#include <lastcall/http/response.hpp>

#include "server/server.hpp"
#include "service/admin/supervisor_status.hpp"
#include "service/admin/user_metrics.hpp"

namespace lastcall {

/// Returns the response to `/metrics`, in the Prometheus text format. It waits for no event loop, so it also works
/// while a loop is stuck.
response render_metrics_page(const lifecycle& source, const server& main_server, const user_metrics& custom_metrics,
                             std::uint64_t dropped_log_line_count, const supervisor_status& supervisor);

}  // namespace lastcall
