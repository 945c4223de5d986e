#pragma once

// The description of a typed handler, which both its validation and the OpenAPI document use.

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <lastcall/http/json_binding.hpp>
#include <lastcall/http/table_view.hpp>
#include <lastcall/http/text_binding.hpp>
#include <lastcall/http/type_description.hpp>

namespace lastcall {

class request;

/// Refers to the JSON schema of `T`.
template <class T>
inline constexpr detail::type_reference type_of = detail::get_type_description<T>;

/// The general information of an OpenAPI document.
struct openapi_options {
  std::string title{};  ///< The default is the name of the program.
  std::string version = "1.0.0";
  std::string description{};
  /// The body of an error response, such as `type_of<problem>`, if `on_error` replaces the default one.
  detail::type_reference error_type = nullptr;
};

/// The documentation of one operation.
struct operation_options {
  /// The name of the function in a generated client. The default for `GET /notes/{id}` is `getNotesById`.
  std::string id{};
  std::string summary{};
  std::string description{};
  std::vector<std::string> tags{};
  /// The error statuses, from 400 to 599, that the handler returns by itself.
  std::vector<int> errors{};
  /// The media type of the body, if the handler takes an upload. The default is `application/octet-stream`.
  std::string upload_type{};
};

namespace detail {

/// `none` is for a parameter that is not parsed, such as `request&`.
enum class parameter_source : std::uint8_t { none, path, query, form, body, upload };

/// One parameter of a typed handler.
struct parameter_description {
  parameter_source source = parameter_source::none;
  /// The fields of a path, a query or a form. An empty key denotes the only parameter of the pattern.
  table_view<text_field> fields{};
  /// These two are set for a JSON body.
  json_target (*bind_body)(void* object) = nullptr;
  type_reference get_body_type = nullptr;
};

struct operation {
  table_view<parameter_description> parameters{};
  int status = 0;                            ///< It is 0 if the handler returns a plain `response`.
  type_reference get_result_type = nullptr;  ///< It is null if the body is empty or unknown.
  operation_options options{};
};

std::shared_ptr<const operation> make_operation(table_view<parameter_description> parameters, int status,
                                                type_reference get_result_type);
/// Returns a copy of `signature` with `options`. A null `signature` denotes a handler that is not typed.
std::shared_ptr<const operation> make_operation(const operation* signature, const operation_options& options);

/// A registered route.
struct route_description {
  std::string_view method;
  std::string_view pattern;
  std::span<const std::string> parameter_names;
  const operation* signature = nullptr;  ///< It is null unless the handler is typed.
};

/// Throws `std::invalid_argument` if the handler declares a path parameter that the pattern lacks.
void check_path_parameters(const route_description& route);

/// Reads each of `parameters` into the corresponding one of `objects`. Throws http_error 400 with the invalid fields of
/// all of them, or 415 if the body has the wrong `Content-Type`.
void read_parameters(const request& incoming, table_view<parameter_description> parameters,
                     std::span<void* const> objects);

}  // namespace detail
}  // namespace lastcall
