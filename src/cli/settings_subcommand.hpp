#pragma once

#include <string>
#include <vector>

#include <lastcall/service/setting_source.hpp>

#include "cli/subcommand.hpp"
#include "service/settings/setting_flags.hpp"

namespace lastcall::cli {

/// A subcommand whose options are settings, so that each can also be set by an environment variable.
class settings_subcommand : public subcommand {
 public:
  using subcommand::subcommand;

  void add_options(CLI::App& parser, const command_line& arguments) override {
    source_ = {static_cast<int>(arguments.flags.size()), arguments.flags.data()};
    read_settings(source_, arguments.program);
    detail::add_setting_flags(parser, source_);
  }

  std::vector<std::string> validate_options() override { return source_.get_value_errors(); }

 protected:
  [[nodiscard]] const detail::setting_source& get_setting_source() const noexcept { return source_; }

 private:
  /// Declares and reads every setting, and adds the errors to `source`.
  virtual void read_settings(detail::setting_source& source, argument_span program) = 0;

  detail::setting_source source_;
};

}  // namespace lastcall::cli
