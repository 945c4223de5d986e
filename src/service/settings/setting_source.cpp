#include <algorithm>
#include <array>
#include <cstdlib>
#include <ranges>
#include <span>
#include <string>

#include <lastcall/service/setting_source.hpp>

#include "service/settings/setting_file.hpp"
#include "service/settings/setting_flags.hpp"

namespace lastcall::detail {
namespace {

constexpr std::string_view file_suffix = "_FILE";
constexpr std::string_view file_origin_prefix = "the file in ";

std::string_view trim_whitespace(std::string_view text) {
  constexpr std::string_view whitespace = " \t\n\v\f\r";
  text.remove_prefix(std::min(text.find_first_not_of(whitespace), text.size()));
  return text.substr(0, text.find_last_not_of(whitespace) + 1);
}

/// Removes the whitespace and the pair of quotes that environment files and manifests leave around a value.
std::string trim_value(std::string_view text, const setting_options& options) {
  if (options.verbatim) return std::string{text};
  text = trim_whitespace(text);
  const bool is_quoted =
      text.size() > 1 && (text.front() == '"' || text.front() == '\'') && text.front() == text.back();
  return std::string{is_quoted ? trim_whitespace(text.substr(1, text.size() - 2)) : text};
}

/// Returns true if `error` is about the variable `name`, with or without its prefix.
bool is_file_variable_error(std::string_view error, std::string_view name) {
  if (error.starts_with(file_origin_prefix)) error.remove_prefix(file_origin_prefix.size());
  const std::string_view variable = error.substr(0, error.find(' '));
  return variable == name || variable == to_prefixed_name(name);
}

}  // namespace

std::string setting_source::declaration::get_origin_name() const {
  if (origin == setting_origin::flag) return to_flag_name(name);
  const std::string variable = origin == setting_origin::prefixed_variable ? to_prefixed_name(name) : name;
  return is_from_file ? std::format("{}{}{}", file_origin_prefix, variable, file_suffix) : variable;
}

setting_source::setting_source(int argc, const char* const* argv)
    : reads_environment_{true},
      arguments_{std::from_range, std::span{argv, static_cast<std::size_t>(argc)} | std::views::drop(1)} {}

std::optional<std::string> setting_source::get_variable(const std::string& name) const {
  const char* value = reads_environment_ ? std::getenv(name.c_str()) : nullptr;  // NOLINT(concurrency-mt-unsafe)
  return value != nullptr ? std::optional<std::string>{value} : std::nullopt;
}

const setting_source::declaration& setting_source::declare(std::string_view name, std::string_view help,
                                                           std::string default_text, flag_kind kind,
                                                           setting_options options) {
  static const declaration unset_setting{};
  if (name.empty() || name == "HELP" || name == "HELP_ALL" || name.front() == '_' ||
      name.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") != std::string_view::npos) {
    add_error(std::format("setting name {:?} must have the form of an environment variable, such as DELAY_MS", name));
    return unset_setting;
  }
  if (std::ranges::contains(declarations_, name, &declaration::name)) {
    add_error(std::format("setting {} is declared twice, or is a built-in setting", name));
    return unset_setting;
  }
  if (name.ends_with(file_suffix)) release_file_variable(name);
  if (std::ranges::contains(prefixed_only_names_, name)) options.prefixed_only = true;
  declaration& setting =
      declarations_.emplace_back(std::string{name}, std::string{help}, std::move(default_text), kind, options, group_);

  if (const auto values = get_flag_values(setting, arguments_); !values.empty()) {
    setting.origin = setting_origin::flag;
    setting.value_text = kind == flag_kind::repeatable
                             ? values | std::views::join_with('\n') | std::ranges::to<std::string>()
                             : trim_value(values.back(), options);
    if (kind == flag_kind::boolean && setting.value_text->empty()) setting.value_text = "true";
  }
  if (!setting.value_text) read_variable(setting, setting_origin::prefixed_variable);
  if (!setting.value_text && !options.prefixed_only) read_variable(setting, setting_origin::variable);
  return setting;
}

void setting_source::read_variable(declaration& setting, setting_origin origin) {
  setting.origin = origin;
  const std::string name = setting.get_origin_name();
  const std::string text = get_variable(name).value_or("");
  std::string trimmed = trim_value(text, setting.options);
  // Kubernetes injects NAME_PORT=tcp://… for every Service in the namespace, such as `admin` or `lastcall`.
  const bool is_service_link =
      name.ends_with("_PORT") && text.contains("://") && get_variable("KUBERNETES_SERVICE_HOST");
  if (!trimmed.empty() && !is_service_link) {
    setting.value_text = setting.kind == flag_kind::repeatable ? text : trimmed;  // `read_list` trims each line.
  }
  const bool is_shared_variable = origin == setting_origin::variable && !prefixed_only_names_.empty();
  const bool is_other_setting =
      std::ranges::contains(declarations_, setting.name + std::string{file_suffix}, &declaration::name);
  if (!is_shared_variable && !is_other_setting) read_file_variable(setting);
}

// Each error begins with the name of the variable, by which `release_file_variable` finds it.
void setting_source::read_file_variable(declaration& setting) {
  const std::string value_variable = setting.get_origin_name();
  const std::string file_variable = value_variable + std::string{file_suffix};
  const std::string path = trim_value(get_variable(file_variable).value_or(""), {});
  if (path.empty()) return;
  if (setting.value_text) {
    return add_error(std::format("{} and {} are both set; unset one of them", file_variable, value_variable));
  }
  if (setting.options.is_path) {
    setting.value_text = path;
  } else if (const auto text = read_setting_file(path)) {
    setting.value_text = setting.kind == flag_kind::repeatable ? *text : trim_value(*text, setting.options);
    setting.is_from_file = true;
  } else {
    add_error(std::format("{} cannot be used: {}", file_variable, text.error()));
  }
}

// A program may declare both `CONFIG` and `CONFIG_FILE`. The second is then an ordinary setting.
void setting_source::release_file_variable(std::string_view name) {
  const std::string_view base_name = name.substr(0, name.size() - file_suffix.size());
  const auto base = std::ranges::find(declarations_, base_name, &declaration::name);
  if (base == declarations_.end()) return;
  // After an error, the other setting has returned its default or the value of its own variable.
  const auto error_count =
      std::erase_if(errors_, [name](const std::string& error) { return is_file_variable_error(error, name); });
  const bool has_taken_path = base->options.is_path && base->value_text && base->origin != setting_origin::flag &&
                              get_variable(base->get_origin_name()).value_or("").empty();
  if (error_count > 0 || (!base->is_from_file && !has_taken_path)) return;
  add_error(std::format("the setting {0} must be declared before {1}, or renamed, because {1} also reads that variable",
                        name, base_name));
}

bool setting_source::is_secret(std::string_view name) const {
  const auto setting = std::ranges::find(declarations_, name, &declaration::name);
  return setting != declarations_.end() && setting->is_from_file;
}

std::vector<std::string> setting_source::read_list(std::string_view name, std::string_view help,
                                                   setting_options options) {
  const std::string lines = declare(name, help, "", flag_kind::repeatable, options).value_text.value_or("");
  std::vector<std::string> values;
  for (const auto line : std::views::split(lines, '\n')) {
    std::string value = trim_value(std::string_view{line}, options);
    if (!value.empty()) values.push_back(std::move(value));
  }
  return values;
}

bool setting_source::selects_default(const declaration& setting) noexcept {
  return !setting.options.verbatim && (setting.default_text == "auto" || setting.default_text == "off") &&
         setting.value_text && equal_ignoring_case(*setting.value_text, setting.default_text);
}

void setting_source::add_value_error(const declaration& setting, std::string_view expected) {
  const std::string text = setting.value_text.value_or("");
  // A URL or a connection string may contain a password.
  const auto is_in_name = [&setting](std::string_view word) { return setting.name.contains(word); };
  const bool may_be_secret =
      setting.is_from_file || std::ranges::any_of(std::array{"KEY", "PASSWORD", "SECRET", "TOKEN"}, is_in_name);
  const bool is_printable = !may_be_secret && text.size() <= 64 && text.find_first_of("@=") == std::string::npos;
  add_error(std::format("{} must be {}{}", setting.get_origin_name(), expected,
                        is_printable ? std::format(", not {:?}", text) : ""));
}

void setting_source::add_missing_error(std::string_view name) {
  const auto setting = std::ranges::find(declarations_, name, &declaration::name);
  if (setting == declarations_.end() || setting->value_text) return;
  const std::string file_variable = setting->name + std::string{file_suffix};
  if (std::ranges::any_of(errors_, [&](const auto& error) { return is_file_variable_error(error, file_variable); }))
    return;
  add_error(std::format("{} (or {}) is required: {}", name, to_flag_name(setting->name), setting->help));
}

bool setting_source::is_help_requested() const {
  return std::ranges::any_of(arguments_, is_help_flag);
}

bool setting_source::is_short_help_requested() const {
  return is_help_requested() && !short_help_names_.empty() && !std::ranges::contains(arguments_, "--help-all");
}

bool setting_source::is_in_short_help(const declaration& setting) const {
  return std::ranges::contains(short_help_names_, setting.name);
}

std::string setting_source::format_help(const std::string& program) const {
  return format_settings_help(*this, program);
}

std::vector<std::string> setting_source::get_errors() const {
  std::vector<std::string> errors = errors_;
  if (auto error = find_flag_error(*this, arguments_)) errors.push_back(std::move(*error));
  return errors;
}

}  // namespace lastcall::detail
