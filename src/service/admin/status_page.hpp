#pragma once

#include <string_view>

#include <lastcall/core/lifecycle.hpp>
#include <lastcall/http/response.hpp>

#include "server/server.hpp"
#include "service/admin/supervisor_status.hpp"

namespace lastcall {

/// Returns the response to `/status`, which lists the running work and the work that a stop is waiting for. It waits
/// for no event loop, so it also works while a loop is stuck.
response render_status_page(std::string_view name, const lifecycle& source, const server& main_server,
                            const supervisor_status& supervisor);

}  // namespace lastcall
