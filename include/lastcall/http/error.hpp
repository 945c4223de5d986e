#pragma once

#include <exception>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

namespace lastcall {

/// One invalid field of a request.
struct field_error {
  std::string location{};  ///< "path", "query", "body" or "form".
  std::string field{};     ///< Such as "items[1].count". It is empty for the body as a whole.
  std::string code{};      ///< "missing", "invalid", "range" or "length".
  std::string message{};   ///< Such as "must be an integer from 0 to 255".
};

/// An exception that a handler or middleware throws to respond with `status`, from 400 to 599, and the JSON body
/// `{"error": message}`. The message and the fields are sent to the client. Only status 500 is logged.
class http_error : public std::runtime_error {
 public:
  http_error(int status, const std::string& message) : std::runtime_error{message}, status_{status} {}
  http_error(int status, const std::string& message, std::vector<field_error> fields);

  [[nodiscard]] int status() const noexcept { return status_; }
  /// Returns the invalid fields of the request. The span is empty unless a validation has failed.
  [[nodiscard]] std::span<const field_error> fields() const noexcept;

 private:
  int status_;
  std::shared_ptr<const std::vector<field_error>> fields_;  ///< It is shared, so that a copy cannot throw.
};

/// The data from which `routes::on_error` builds an error response.
struct error_info {
  int status = 500;
  /// Text that is safe to send to the client. For an unexpected exception it is "internal error", and not `what()`.
  std::string message{};
  std::vector<field_error> fields{};  ///< It is empty unless a validation has failed.
  std::exception_ptr exception{};     ///< It is null unless an exception caused the error.
};

}  // namespace lastcall
