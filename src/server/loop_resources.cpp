#include "server/loop_resources.hpp"

#include <utility>

#include "server/http1/http1_session.hpp"
#include "server/request/dispatcher.hpp"

namespace lastcall {

loop_resources::loop_resources(const server_context& server, event_loop& loop, std::function<void()> on_requests_ended)
    : server_{server},
      loop_{loop},
      dispatcher_{std::make_unique<dispatcher>(server, loop, std::move(on_requests_ended))},
      buffers_{
          .tls = server.tls, .buffer_memory = *server.buffer_memory, .connection_memory = *server.connection_memory} {}

loop_resources::~loop_resources() = default;

}  // namespace lastcall
