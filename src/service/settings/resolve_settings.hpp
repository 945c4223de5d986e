#pragma once

#include <lastcall/service/setting_source.hpp>
#include <lastcall/service/settings.hpp>

namespace lastcall {

/// Applies flags and variables to `fields` and fills in the defaults; only `admin_port` and `idle_grace` can stay
/// empty. An invalid or contradictory value adds an error to `source`.
settings resolve_settings(settings fields, detail::setting_source& source);

/// Resolves only `HOST` and `PORT`, as `resolve_settings` does.
void resolve_address(settings& fields, detail::setting_source& source);

}  // namespace lastcall
