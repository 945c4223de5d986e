#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace lastcall {

enum class log_level : std::uint8_t { debug, info, warning, error };

struct log_field;
using log_fields = std::vector<log_field>;

/// One key and value of a structured log record.
struct log_field {
  /// `field_value` is a string, a number, a `bool`, or a vector of nested field lists.
  template <class T>
  log_field(std::string name, T field_value) : key{std::move(name)} {
    if constexpr (std::integral<T> && !std::same_as<T, bool>) {
      value = static_cast<std::int64_t>(field_value);
    } else if constexpr (std::same_as<T, std::string_view>) {
      value = std::string{field_value};
    } else {
      value = std::move(field_value);
    }
  }

  std::string key;
  std::variant<std::string, std::int64_t, double, bool, std::vector<log_fields>> value;
};

struct log_record {
  log_level level = log_level::info;
  std::string message{};
  log_fields fields{};
  bool essential = false;  ///< If true, the record is queued even when the log is dropping records.
};

/// Receives log records, on any thread. It must not block or throw.
using log_sink = std::function<void(log_record)>;

/// A copyable handle for writing to a log. It never blocks, is thread-safe, and may outlive its service.
class logger {
 public:
  explicit logger(log_sink sink) noexcept : sink_{std::move(sink)} {}

  /// Passes `record` to the sink.
  void write(log_record record) const;
  /// Logs `message` and `fields` at level `debug`.
  void debug(std::string message, log_fields fields = {}) const;
  /// Logs `message` and `fields` at level `info`.
  void info(std::string message, log_fields fields = {}) const;
  /// Logs `message` and `fields` at level `warning`.
  void warning(std::string message, log_fields fields = {}) const;
  /// Logs `message` and `fields` at level `error`.
  void error(std::string message, log_fields fields = {}) const;

 private:
  log_sink sink_;
};

}  // namespace lastcall
