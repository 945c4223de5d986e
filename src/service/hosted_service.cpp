#include "service/hosted_service.hpp"

#include <utility>

#include "service/runtime.hpp"

namespace lastcall {

hosted_service::hosted_service(std::string name, lastcall::settings fields, hosting_options options)
    : service{std::move(name), std::move(fields)} {
  get_runtime().set_hosting_options(std::move(options));
}

void hosted_service::start_accepting() {
  start();
  get_runtime().accept_on_shared_sockets();
}

void hosted_service::set_supervisor_status(std::string_view document) {
  get_runtime().set_supervisor_status(document);
}

lifecycle& hosted_service::get_lifecycle() const noexcept {
  return get_runtime().get_lifecycle();
}

const std::vector<event_loop*>& hosted_service::get_event_loops() const noexcept {
  return get_runtime().get_executors().get_handler_loops();
}

}  // namespace lastcall
