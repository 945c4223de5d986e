#pragma once

#include <optional>

#include <lastcall/service/setting_source.hpp>
#include <lastcall/service/settings.hpp>

#include "cli/subcommand.hpp"
#include "os/net/address.hpp"
#include "proxy/app/app_monitor.hpp"
#include "proxy/proxy_settings.hpp"
#include "supervisor/launcher_settings.hpp"

namespace lastcall::cli {

struct run_settings : launcher_settings {
  settings service;
  std::optional<os::address> control;
  std::optional<lastcall::proxy::proxy_settings> proxy;
  lastcall::proxy::probe_settings probe;  ///< Used only if `proxy` is set.
};

/// Reads the settings of `lastcall run`, and adds the errors to `source`. `arguments` are those after `--`.
run_settings resolve_run_settings(detail::setting_source& source, argument_span arguments);

}  // namespace lastcall::cli
