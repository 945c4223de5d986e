#pragma once

#include <chrono>
#include <cstdint>
#include <format>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <lastcall/core/from_text.hpp>

namespace lastcall::detail {

/// Where a setting's value came from, in descending order of precedence.
enum class setting_origin : std::uint8_t {
  flag,               ///< `--grace-ms`
  prefixed_variable,  ///< `LASTCALL_GRACE_MS`
  variable,           ///< `GRACE_MS`
};

struct setting_options {
  /// Reads the flag and `LASTCALL_NAME`, and ignores the variable `NAME`.
  bool prefixed_only = false;
  /// Keeps the whitespace and quotes around the value, which are otherwise trimmed.
  bool verbatim = false;
  /// The value is the path of a file, so `NAME_FILE` is another name for `NAME`, and that file is not read.
  bool is_path = false;
};

/// A program's flags and environment. Each setting is declared once, by reading it: `GRACE_MS` is then also
/// `LASTCALL_GRACE_MS`, `--grace-ms` and a line of `--help`. `NAME_FILE` names a file that holds the value of the
/// variable `NAME`. Errors are collected, so that one run reports them all.
class setting_source {
 public:
  static constexpr std::string_view variable_prefix = "LASTCALL_";

  enum class flag_kind : std::uint8_t {
    single,      ///< Takes a value, and the last occurrence wins.
    boolean,     ///< Like `single`, but means true without a value.
    repeatable,  ///< Each occurrence adds a value. In a variable, each line is a value.
  };

  struct declaration {
    std::string name;
    std::string help;
    std::string default_text;
    flag_kind kind = flag_kind::single;
    setting_options options;
    std::string group;
    /// The text of the value, if it was set. The values of a repeatable flag are joined with line feeds.
    std::optional<std::string> value_text;
    setting_origin origin = setting_origin::variable;  ///< Meaningful only if `value_text` is set.
    /// True if the value came from `NAME_FILE`. It may then be a secret, which no message may show.
    bool is_from_file = false;

    /// Returns the flag or variable that `origin` refers to, for error messages.
    [[nodiscard]] std::string get_origin_name() const;
  };

  /// Creates a source with no flags and no environment, in which every setting has its default.
  setting_source() = default;
  /// Reads `argv` and the environment.
  setting_source(int argc, const char* const* argv);

  /// Declares the setting `name` and returns its value. Returns nullopt if the default applies: the setting is unset or
  /// invalid, or it equals a `default_text` that is not a `T`, or that is `auto` or `off`. It is an error if
  /// `name` is malformed or already declared.
  template <text_readable T>
  std::optional<T> read(std::string_view name, std::string_view help, std::string default_text,
                        setting_options options = {}) {
    constexpr flag_kind kind = std::same_as<T, bool> ? flag_kind::boolean : flag_kind::single;
    const declaration& setting = declare(name, help, std::move(default_text), kind, options);
    if (!setting.value_text || selects_default(setting)) return std::nullopt;
    auto value = from_text<T>::parse(*setting.value_text);
    const bool repeats_default = !setting.default_text.empty() && *setting.value_text == setting.default_text;
    if (!value && !repeats_default) add_value_error(setting, from_text<T>::expected());
    return value;
  }

  /// Declares a repeatable flag, and returns its non-empty values in order.
  std::vector<std::string> read_list(std::string_view name, std::string_view help, setting_options options = {});

  /// Applies `prefixed_only` to the settings in `names`, because the environment is also that of another program. For
  /// the same reason, no setting is then read from an unprefixed `NAME_FILE`. Call it before they are declared.
  void ignore_unprefixed_variables(std::vector<std::string> names) { prefixed_only_names_ = std::move(names); }
  /// Lists the settings that are declared from now on under `title` in the help.
  void begin_group(std::string title) { group_ = std::move(title); }
  /// Limits `--help` to the settings in `names`. `--help-all` lists every setting.
  void limit_short_help(std::vector<std::string> names) { short_help_names_ = std::move(names); }

  /// Records `error`, which `get_errors` then returns.
  void add_error(std::string error) { errors_.push_back(std::move(error)); }
  /// Adds an error for a required setting, unless its value has already been reported as invalid.
  void add_missing_error(std::string_view name);

  /// Returns true if the value of the setting `name` came from a file, so that no message may show it.
  [[nodiscard]] bool is_secret(std::string_view name) const;

  /// Returns the environment variable `name`, or nullopt if it is unset or this source reads no environment.
  [[nodiscard]] std::optional<std::string> get_variable(const std::string& name) const;
  /// Returns true for `--help`, `-h` and `--help-all`.
  [[nodiscard]] bool is_help_requested() const;
  /// Returns true if the help was requested and omits some settings, so that it must mention `--help-all`.
  [[nodiscard]] bool is_short_help_requested() const;
  /// Returns true if the short help lists `setting`.
  [[nodiscard]] bool is_in_short_help(const declaration& setting) const;
  /// Returns the help text, with `program` in its usage line.
  [[nodiscard]] std::string format_help(const std::string& program) const;
  /// Returns every error. Call it after the last declaration, because it also reports unknown flags.
  [[nodiscard]] std::vector<std::string> get_errors() const;
  /// Returns the errors of the declared settings only. The caller then parses the flags and reports unknown ones.
  [[nodiscard]] const std::vector<std::string>& get_value_errors() const noexcept { return errors_; }

  /// Returns the settings in the order of their declaration.
  [[nodiscard]] const std::vector<declaration>& get_declarations() const noexcept { return declarations_; }

 private:
  /// Adds a declaration and reads its text. The returned reference is valid until the next declaration.
  const declaration& declare(std::string_view name, std::string_view help, std::string default_text, flag_kind kind,
                             setting_options options);
  void read_variable(declaration& setting, setting_origin origin);
  void read_file_variable(declaration& setting);
  void release_file_variable(std::string_view name);
  [[nodiscard]] static bool selects_default(const declaration& setting) noexcept;
  void add_value_error(const declaration& setting, std::string_view expected);

  bool reads_environment_ = false;
  std::vector<std::string> arguments_;
  std::vector<std::string> prefixed_only_names_;
  std::vector<std::string> short_help_names_;
  std::string group_ = "Options";
  std::vector<declaration> declarations_;
  std::vector<std::string> errors_;
};

/// Formats a default as `--help` shows it.
template <class T>
std::string format_default(const T& value) {
  if constexpr (requires { std::chrono::floor<std::chrono::milliseconds>(value); }) {
    return std::format("{}", std::chrono::floor<std::chrono::milliseconds>(value));
  } else if constexpr (std::formattable<T, char>) {
    return std::format("{}", value);
  } else {
    return {};
  }
}

}  // namespace lastcall::detail
