#pragma once

#include <span>
#include <string>
#include <string_view>

#include <boost/json/object.hpp>

#include <lastcall/http/operation.hpp>

#include "middleware/openapi/schema_builder.hpp"

namespace lastcall::openapi {

/// Returns the Operation Object of `route`, which must have a signature. `path_names` are the names that its path
/// parameters have in the document. Throws `std::invalid_argument` if one of its error statuses is outside 400 to 599.
boost::json::object build_operation(const detail::route_description& route, std::string_view id,
                                    std::span<const std::string> path_names, const detail::type_description& error_type,
                                    schema_builder& schemas);

}  // namespace lastcall::openapi
