// The public `routes` class, which forwards each registration to a `route_table`.

#include <format>
#include <stdexcept>
#include <utility>

#include <lastcall/server/routes.hpp>

#include "server/request/route_table.hpp"

namespace lastcall {
namespace {

std::string describe_group(const route_group& group) {
  return group.parent == nullptr ? "the service" : std::format("group \"{}\"", group.prefix);
}

}  // namespace

void routes::add_route(std::string_view method, std::string_view pattern, detail::handler handler,
                       const route_options& options) {
  group_->table.add_route(*group_, method, pattern, std::move(handler), options);
}

void routes::add_mount(std::string_view prefix, detail::mount_handler handler, const route_options& options) {
  group_->table.add_mount(*group_, prefix, std::move(handler), options);
}

void routes::add_middleware(detail::middleware middleware) {
  group_->table.require_unsealed();
  group_->middleware.push_back(std::move(middleware));
}

void routes::use(detail::cors_policy policy) {
  group_->table.require_unsealed();
  if (!policy.option_error.empty()) return report_error(std::move(policy.option_error));
  if (group_->cors) return report_error(describe_group(*group_) + " already has a CORS policy");
  group_->cors = std::move(policy);
}

void routes::on_error(error_handler handler) {
  group_->table.require_unsealed();
  if (group_->on_error) return report_error(describe_group(*group_) + " already has an on_error handler");
  group_->on_error = std::move(handler);
}

routes routes::group(std::string_view prefix, const route_options& options) {
  return routes{group_->table.add_group(*group_, prefix, options)};
}

void routes::report_error(std::string message) {
  group_->table.add_error(std::move(message));
}

}  // namespace lastcall
