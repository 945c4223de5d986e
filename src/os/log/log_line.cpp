#include "os/log/log_line.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cassert>
#include <charconv>
#include <cmath>
#include <ctime>
#include <format>
#include <utility>
#include <vector>

#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

#include "os/log/line_builder.hpp"
#include "os/text_copy.hpp"
#include "os/utf8.hpp"

namespace lastcall::os {
namespace {

using nested_log_fields = std::vector<log_fields>;

[[gnu::noinline]] void append_escaped_json(line_builder& line, std::string_view text) {
  const std::string quoted = replace_invalid_utf8(boost::json::serialize(boost::json::string_view{text}));
  line.append(std::string_view{quoted}.substr(1, quoted.size() - 2));
}

/// Appends `text` as the contents of a JSON string.
void append_json_text(line_builder& line, std::string_view text) {
  if (!line.try_append(text, copy_plain_json_text)) append_escaped_json(line, text);
}

[[gnu::noinline]] void append_quoted(line_builder& line, std::string_view text) {
  line.append(std::format("{:?}", text));
}

/// Appends `text`. It is quoted and escaped if it is empty, is not printable ASCII, or has a `Special` character.
template <char... Special>
void append_quoted_if_needed(line_builder& line, std::string_view text) {
  const auto copy_if_plain = [](char* destination, std::string_view source) {
    return copy_text_if(destination, source, [](text_block block) {
      return !has_set_byte((((block < ' ') | (block > '~')) | ... | (block == Special)));
    });
  };
  if (text.empty() || !line.try_append(text, copy_if_plain)) append_quoted(line, text);
}

/// Appends a value that is not a list. In JSON, a comma follows it.
template <log_format Format, class T>
void append_scalar(line_builder& line, const T& value) {
  constexpr bool is_json = Format == log_format::json;
  if constexpr (std::same_as<T, bool>) {
    line.append(value ? "true" : "false");
  } else if constexpr (std::same_as<T, std::int64_t>) {
    std::array<char, 20> digits{};
    line.append(std::string_view{digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr});
  } else if constexpr (std::same_as<T, double> && is_json) {
    line.append(std::isfinite(value) ? boost::json::serialize(boost::json::value(value)) : "null");
  } else if constexpr (std::same_as<T, double>) {
    line.append(std::format("{}", value));
  } else if constexpr (is_json) {
    line.append("\"");
    append_json_text(line, value);
    line.append("\"");
  } else {
    append_quoted_if_needed<' ', '"'>(line, value);
  }
  if constexpr (is_json) line.append(",");
}

template <log_format Format>
[[gnu::flatten]] void append_leading_fields(line_builder& line, std::span<const log_field_view> fields) {
  for (const log_field_view& field : fields) {
    Format == log_format::json ? line.append("\"", field.key, "\":") : line.append(" ", field.key, "=");
    std::visit([&line](auto value) { append_scalar<Format>(line, value); }, field.value);
  }
}

/// Every member and element is followed by a comma, so `closing` replaces the last comma.
void close_json_container(line_builder& line, std::string_view closing) {
  line.remove_suffix(',');
  line.append(closing);
}

/// A key gains underscores until it is neither that of an earlier field, nor one for which `is_reserved` is true.
void append_json_members(line_builder& line, std::span<const log_field> fields,
                         const std::function<bool(std::string_view)>& is_reserved) {
  const auto append_value = [&line]<class T>(const T& value) {
    if constexpr (std::same_as<T, nested_log_fields>) {
      line.append("[");
      for (const log_fields& item : value) {
        line.append("{");
        append_json_members(line, item, nullptr);
        close_json_container(line, "},");
      }
      close_json_container(line, "],");
    } else {
      append_scalar<log_format::json>(line, value);
    }
  };
  std::vector<std::string> used_keys;
  for (const log_field& field : fields) {
    std::string key = field.key;
    while ((is_reserved && is_reserved(key)) || std::ranges::contains(used_keys, key)) key += '_';
    line.append("\"");
    append_json_text(line, key);
    line.append("\":");
    std::visit(append_value, field.value);
    if (&field != &fields.back()) used_keys.push_back(std::move(key));
  }
}

/// The scalars come first. Each item of a list then gets an indented line.
void append_text_fields(line_builder& line, std::span<const log_field> fields) {
  for (const log_field& field : fields) {
    const auto append_if_scalar = [&]<class T>(const T& value) {
      if constexpr (!std::same_as<T, nested_log_fields>) {
        line.append(" ");
        append_quoted_if_needed<' '>(line, field.key);
        line.append("=");
        append_scalar<log_format::text>(line, value);
      }
    };
    std::visit(append_if_scalar, field.value);
  }
  for (const log_field& field : fields) {
    const auto* const items = std::get_if<nested_log_fields>(&field.value);
    if (items == nullptr) continue;
    for (const log_fields& item : *items) {
      line.append("\n                     ");
      append_quoted_if_needed<' '>(line, field.key);
      line.append(":");
      append_text_fields(line, item);
    }
  }
}

std::string_view get_level_name(log_level level) {
  static constexpr std::array<std::string_view, 4> names{"debug", "info", "warning", "error"};
  return names[std::to_underlying(level)];
}

/// Appends all that follows the milliseconds of the timestamp.
void append_json_record(line_builder& line, const log_record_view& record) {
  line.append(R"(Z","level":")", get_level_name(record.level), R"(","message":)");
  append_scalar<log_format::json>(line, record.message);
  append_leading_fields<log_format::json>(line, record.leading_fields);
  if (!record.fields.empty()) {
    append_json_members(line, record.fields, [&record](std::string_view key) {
      return key == "time" || key == "level" || key == "message" ||
             std::ranges::contains(record.leading_fields, key, &log_field_view::key);
    });
  }
  close_json_container(line, "}\n");
}

/// Appends all that follows the milliseconds of the timestamp.
void append_text_record(line_builder& line, const log_record_view& record) {
  constexpr std::string_view level_column = "        ";
  const std::string_view level = get_level_name(record.level);
  line.append(" ", level, level_column.substr(level.size()));
  append_quoted_if_needed(line, record.message);
  append_leading_fields<log_format::text>(line, record.leading_fields);
  if (!record.fields.empty()) append_text_fields(line, record.fields);
  line.append("\n");
}

std::string format_local_time(std::chrono::sys_seconds instant) {
  const std::time_t seconds = std::chrono::system_clock::to_time_t(instant);
  std::tm local{};
  ::localtime_r(&seconds, &local);
  return std::format("{:02}:{:02}:{:02}.", local.tm_hour, local.tm_min, local.tm_sec);
}

}  // namespace

log_record log_record_view::to_record() const {
  log_record record{.level = level, .message = std::string{message}};
  record.fields.reserve(leading_fields.size() + fields.size());
  for (const log_field_view& field : leading_fields) {
    std::visit([&](auto value) { record.fields.emplace_back(std::string{field.key}, value); }, field.value);
  }
  record.fields.append_range(fields);
  return record;
}

log_sink filter_by_level(log_level min_level, log_sink sink) {
  return [min_level, destination = std::move(sink)](log_record record) {
    if (record.level >= min_level) destination(std::move(record));
  };
}

log_format resolve_log_format(log_format format, int descriptor) noexcept {
  if (format != log_format::automatic) return format;
  return ::isatty(descriptor) == 1 ? log_format::text : log_format::json;
}

void log_line_formatter::append_line(std::string& output, const log_record_view& record,
                                     std::chrono::system_clock::time_point timestamp) {
  const auto second = std::chrono::floor<std::chrono::seconds>(timestamp);
  if (cached_second_ != second) {
    cached_prefix_ =
        format_ == log_format::json ? std::format(R"({{"time":"{:%FT%T}.)", second) : format_local_time(second);
    cached_second_ = second;
  }
  const auto milliseconds = static_cast<unsigned>((timestamp - second) / std::chrono::milliseconds{1});
  const auto get_digit = [milliseconds](unsigned weight) {
    return static_cast<char>('0' + milliseconds / weight % 10);
  };
  line_builder line{output};
  line.append(cached_prefix_, std::array{get_digit(100), get_digit(10), get_digit(1)});
  format_ == log_format::json ? append_json_record(line, record) : append_text_record(line, record);
  line.commit();
}

std::string format_log_line(const log_record& record, log_format format,
                            std::chrono::system_clock::time_point timestamp) {
  std::string line;
  log_line_formatter{format}.append_line(
      line, {.level = record.level, .message = record.message, .fields = record.fields}, timestamp);
  return line;
}

std::size_t get_first_record_size(std::string_view lines) noexcept {
  assert(lines.ends_with('\n'));
  std::size_t size = lines.find('\n') + 1;
  while (size < lines.size() && lines[size] == ' ') size = lines.find('\n', size) + 1;
  return size;
}

}  // namespace lastcall::os
