#include "supervisor/env_file.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <format>
#include <fstream>
#include <iterator>
#include <stdexcept>
#include <system_error>
#include <utility>

#include "os/utf8.hpp"

namespace lastcall::cli {
namespace {

constexpr std::size_t max_env_file_bytes = std::size_t{4} << 20U;
/// Linux's MAX_ARG_STRLEN: `execve` fails if one `NAME=value` string is longer.
constexpr std::size_t max_env_entry_bytes = std::size_t{128} << 10U;
/// Bounds the total that references can expand to.
constexpr std::size_t max_env_total_bytes = 2 * max_env_file_bytes;

/// Returns `bytes` as UTF-8 with no byte order mark, and with a line feed for each CRLF or CR.
std::string normalize_env_text(std::string_view bytes) {
  std::string text;
  char previous = '\0';
  for (const char character : os::decode_text_file(bytes)) {
    if (character != '\n' || previous != '\r') text += character == '\r' ? '\n' : character;
    previous = character;
  }
  return text;
}

/// Throws `std::invalid_argument` for a syntax error, which is then on `get_line_number()`.
class env_parser {
 public:
  env_parser(std::string_view text, const env_lookup& lookup) : text_{text}, input_{text}, lookup_{lookup} {}

  env_variables parse() {
    if (const std::size_t index = text_.find('\0'); index != std::string_view::npos) {
      entry_offset_ = index;
      throw std::invalid_argument{"the line contains a NUL byte; save the file as UTF-8"};
    }
    while (true) {
      take_while(input_, " \t\n");
      if (input_.empty()) return std::move(variables_);
      entry_offset_ = text_.size() - input_.size();
      if (input_.starts_with('#') || input_.starts_with(';')) {
        take_line();
      } else {
        parse_assignment();
      }
    }
  }

  [[nodiscard]] std::ptrdiff_t get_line_number() const {
    return std::ranges::count(text_.substr(0, entry_offset_), '\n') + 1;
  }

 private:
  static constexpr std::string_view blanks = " \t";
  static constexpr std::string_view name_characters =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789.-";
  /// In a reference, a period or a hyphen ends the name.
  static constexpr std::string_view reference_characters = name_characters.substr(0, name_characters.size() - 2);

  static std::string_view take_prefix(std::string_view& text, std::size_t length) {
    const std::string_view prefix = text.substr(0, length);
    text.remove_prefix(prefix.size());
    return prefix;
  }

  static std::string_view take_while(std::string_view& text, std::string_view characters) {
    return take_prefix(text, text.find_first_not_of(characters));
  }

  static bool skip_prefix(std::string_view& text, std::string_view prefix) {
    return text.starts_with(prefix) && !take_prefix(text, prefix.size()).empty();
  }

  static bool starts_with_name(std::string_view text) {
    return !text.empty() && reference_characters.contains(text.front()) && (text.front() < '0' || text.front() > '9');
  }

  std::string_view take_line() { return take_prefix(input_, input_.find('\n')); }

  [[nodiscard]] std::optional<std::string> find_variable(const std::string& name) const {
    const auto found = variables_.find(name);
    return found != variables_.end() ? found->second : lookup_(name);
  }

  void parse_assignment() {
    const bool is_export = skip_prefix(input_, "export ") || skip_prefix(input_, "export\t");
    take_while(input_, blanks);
    const std::string name{take_while(input_, name_characters)};
    take_while(input_, blanks);
    if (is_export && variables_.contains(name) && (input_.empty() || input_.starts_with('\n'))) return;
    if (name.empty() || !skip_prefix(input_, "=")) {
      throw std::invalid_argument{"expected NAME=value; a value with several lines needs quotes"};
    }
    std::string value = parse_value();
    check_size(name.size() + 1 + value.size());
    total_bytes_ += value.size();
    variables_.insert_or_assign(name, std::move(value));
  }

  void check_size(std::size_t entry_bytes) const {
    if (entry_bytes >= max_env_entry_bytes)
      throw std::invalid_argument{"the variable exceeds Linux's limit of 128 KiB"};
    if (total_bytes_ > max_env_total_bytes) throw std::invalid_argument{"the values exceed 8 MiB in total"};
  }

  std::string parse_value() {
    std::string_view start = input_;
    take_while(start, blanks);
    if (start.starts_with('"') || start.starts_with('\'')) {
      input_ = start;
      return parse_quoted_value();
    }
    if (std::ranges::any_of(std::array{"`", "“", "‘", "„"},
                            [start](const char* mark) { return start.starts_with(mark); })) {
      throw std::invalid_argument{"the value starts with a backtick or a typographic quote; enclose it in ' or \""};
    }
    std::string_view value = take_line();
    value = value.substr(0, std::min(value.find(" #"), value.find("\t#")));
    take_while(value, blanks);
    value = value.substr(0, value.find_last_not_of(blanks) + 1);
    if (value.ends_with('\\')) {
      throw std::invalid_argument{"a final backslash could be literal or continue the line; quote the value"};
    }
    return expand(value, "$");
  }

  std::string parse_quoted_value() {
    const char quote = take_prefix(input_, 1).front();
    std::size_t length = 0;
    while (length < input_.size() && input_[length] != quote)
      length += quote == '"' && input_[length] == '\\' ? 2U : 1U;
    if (length >= input_.size()) throw std::invalid_argument{"the quoted value has no closing quote"};
    const std::string_view value = take_prefix(input_, length);
    input_.remove_prefix(1);
    take_while(input_, blanks);
    if (const std::string_view rest = take_line(); !rest.empty() && !rest.starts_with('#')) {
      throw std::invalid_argument{
          "text follows the closing quote; a quote is missing, or one in the value is unescaped"};
    }
    return quote == '"' ? expand(value, "$\"\\nrt\n") : std::string{value};
  }

  /// Replaces references, and the backslash escapes of the characters in `escapable`. Other backslashes are literal.
  [[nodiscard]] std::string expand(std::string_view text, std::string_view escapable) const {
    std::string value;
    while (!text.empty()) {
      const char character = take_prefix(text, 1).front();
      if (character == '$') {
        value += expand_reference(text, escapable);
      } else if (character == '\\' && !text.empty() && escapable.contains(text.front())) {
        value += unescape(take_prefix(text, 1));
      } else {
        value += character;
      }
      check_size(value.size());
    }
    return value;
  }

  static std::string_view unescape(std::string_view character) {
    if (character == "n") return "\n";
    if (character == "r") return "\r";
    if (character == "t") return "\t";
    return character == "\n" ? "" : character;
  }

  /// Consumes the reference at the start of `text`, which follows a `$`, and returns its value.
  [[nodiscard]] std::string expand_reference(std::string_view& text, std::string_view escapable) const {
    if (text.starts_with('(')) throw std::invalid_argument{"$(command) is not run; use single quotes for a literal $"};
    const bool has_braces = skip_prefix(text, "{");
    if (!has_braces && !starts_with_name(text)) return "$";
    const std::string name{take_while(text, reference_characters)};
    const std::optional<std::string> value = find_variable(name);
    if (has_braces && (name.empty() || !skip_prefix(text, "}"))) {
      const bool replaces_empty = skip_prefix(text, ":");
      const bool has_default = skip_prefix(text, "-");
      const std::string_view fallback = take_prefix(text, text.find_first_of("{}"));
      if (name.empty() || !has_default || !skip_prefix(text, "}")) {
        throw std::invalid_argument{"expected ${NAME} or ${NAME:-default}; use single quotes for a literal $"};
      }
      return value && !(replaces_empty && value->empty()) ? *value : expand(fallback, escapable);
    }
    if (!value) {
      throw std::invalid_argument{
          "the value refers to a variable that is not set; use single quotes for a literal $, or ${NAME:-default}"};
    }
    return *value;
  }

  std::string_view text_;
  std::string_view input_;  ///< The part of `text_` that is not yet parsed.
  const env_lookup& lookup_;
  env_variables variables_;
  std::size_t entry_offset_ = 0;
  std::size_t total_bytes_ = 0;
};

}  // namespace

std::expected<env_variables, std::string> parse_env_file(std::string_view bytes, std::string_view file_name,
                                                         const env_lookup& lookup) {
  std::string text;
  std::optional<env_parser> parser;
  try {
    text = normalize_env_text(bytes);
    return parser.emplace(text, lookup).parse();
  } catch (const std::invalid_argument& error) {
    return std::unexpected{std::format("{}:{}: {}", file_name, parser ? parser->get_line_number() : 1, error.what())};
  }
}

std::expected<std::string, std::string> load_env_file(const std::filesystem::path& path) {
  const auto make_error = [&path](std::string_view cause) {
    return std::unexpected{std::format("{}: {}", path.native(), cause)};
  };
  std::error_code error;
  const auto status = std::filesystem::status(path, error);
  if (error) return make_error(error.message());
  // Opening a FIFO would block the caller, and a pipe cannot be read again at a restart.
  if (!is_regular_file(status)) return make_error("not a regular file");
  std::ifstream file{path, std::ios::binary};
  if (!file) return make_error(std::generic_category().message(errno));
  std::string bytes;
  std::array<char, 4096> chunk{};
  while (file && bytes.size() <= max_env_file_bytes) {
    file.read(chunk.data(), chunk.size());
    bytes.append(chunk.data(), static_cast<std::size_t>(file.gcount()));
  }
  if (file.bad()) return make_error("read failed");
  if (bytes.size() > max_env_file_bytes) return make_error("the file exceeds 4 MiB");
  return bytes;
}

std::expected<env_variables, std::string> read_env_file(const std::filesystem::path& path, const env_lookup& lookup) {
  return load_env_file(path).and_then(
      [&](const std::string& bytes) { return parse_env_file(bytes, path.native(), lookup); });
}

}  // namespace lastcall::cli
