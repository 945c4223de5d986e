#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <utility>

#include "cli/settings_subcommand.hpp"
#include "service/settings/resolve_settings.hpp"
#include "supervisor/control.hpp"

namespace lastcall::cli {

/// A subcommand that sends a request to the control socket of `lastcall run`.
class control_subcommand : public settings_subcommand {
 public:
  using settings_subcommand::settings_subcommand;

 protected:
  [[nodiscard]] os::address get_control_address() const {
    const os::address service_address = os::address::parse(options_.host.value(), options_.port).value();
    return control_address_.value_or(get_default_control_address(service_address));
  }

  /// Returns the message of `result`, or throws it as a `std::runtime_error` if the request failed.
  static std::string get_message_or_throw(restart_result result) {
    if (!result.succeeded) throw std::runtime_error{result.message};
    return std::move(result.message);
  }

 private:
  void read_settings(detail::setting_source& source, argument_span /*program*/) final {
    resolve_address(options_, source);
    control_address_ = read_control_setting(source);
    read_own_settings(source);
  }

  /// Declares and reads the settings other than the supervisor's address.
  virtual void read_own_settings(detail::setting_source& /*source*/) {}

  settings options_;
  std::optional<os::address> control_address_;
};

}  // namespace lastcall::cli
