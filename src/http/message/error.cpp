#include <memory>
#include <utility>
#include <vector>

#include <lastcall/http/error.hpp>
#include <lastcall/http/response.hpp>

namespace lastcall {
namespace {

struct error_body {
  std::string_view error;
};

struct validation_error_body {
  std::string_view error;
  std::vector<field_error> fields;
};

}  // namespace

http_error::http_error(int status, const std::string& message, std::vector<field_error> fields)
    : std::runtime_error{message},
      status_{status},
      fields_{std::make_shared<const std::vector<field_error>>(std::move(fields))} {}

std::span<const field_error> http_error::fields() const noexcept {
  return fields_ ? std::span{*fields_} : std::span<const field_error>{};
}

response error(int status, std::string_view message) {
  return error(status, message, {});
}

response error(int status, std::string_view message, std::span<const field_error> fields) {
  error_info details{.status = status, .message = std::string{message}, .fields = {fields.begin(), fields.end()}};
  response result =
      fields.empty() ? json(error_body{message}, status) : json(validation_error_body{message, details.fields}, status);
  result.set_error_info(std::make_shared<const error_info>(std::move(details)));
  return result;
}

}  // namespace lastcall
