#include "middleware/openapi/names.hpp"

#include <cstddef>
#include <vector>

#include "http/message/syntax.hpp"

namespace lastcall::openapi {
namespace {

constexpr http::character_set name_alphanumerics{http::alphanumeric_characters};

char convert_to_upper_case(char character) {
  return character >= 'a' && character <= 'z' ? static_cast<char>(character ^ 0x20) : character;
}

/// Removes every namespace, class and function that qualifies a name in `type_name`.
std::string remove_scopes(std::string_view type_name) {
  std::string result;
  std::vector<std::size_t> name_starts{0};  // The offset in `result` of the current name, at each level of brackets.
  for (const char character : type_name) {
    if (character == ':') {
      result.resize(name_starts.back());
      continue;
    }
    result += character;
    if (character == '<' || character == '(') name_starts.push_back(result.size());
    if (character == ',') name_starts.back() = result.size();
    if ((character == '>' || character == ')') && name_starts.size() > 1) name_starts.pop_back();
  }
  return result;
}

}  // namespace

std::string convert_to_lower_case(std::string_view text) {
  std::string result{text};
  for (char& character : result) {
    if (character >= 'A' && character <= 'Z') character = static_cast<char>(character | 0x20);
  }
  return result;
}

std::string make_component_name(std::string_view type_name) {
  std::string name;
  for (const char character : remove_scopes(type_name)) {
    if (name_alphanumerics(character)) {
      name += character;
    } else if (!name.empty() && !name.ends_with('_')) {
      name += '_';
    }
  }
  if (name.ends_with('_')) name.pop_back();
  constexpr std::string_view expanded_string = "basic_string_char";
  for (std::size_t offset = 0; (offset = name.find(expanded_string, offset)) != std::string::npos;) {
    name.replace(offset, expanded_string.size(), "string");
  }
  return name.empty() ? "unnamed" : name;
}

std::string make_operation_id(std::string_view method, std::string_view pattern) {
  std::string id = convert_to_lower_case(method);
  bool is_word_start = true;
  for (const char character : pattern) {
    if (character == '{') id += "By";
    if (name_alphanumerics(character)) id += is_word_start ? convert_to_upper_case(character) : character;
    is_word_start = !name_alphanumerics(character);
  }
  return id.size() == method.size() ? id + "Root" : id;
}

bool name_set::insert(std::string_view name) {
  std::string normalized;
  for (const char character : name) {
    const bool is_punctuation = static_cast<unsigned char>(character) < 0x80 && !name_alphanumerics(character);
    if (!is_punctuation) normalized += character;
  }
  return normalized_names_.insert(convert_to_lower_case(normalized)).second;
}

std::string name_set::insert_distinct(const std::string& name) {
  std::string candidate = name;
  for (int suffix = 2; !insert(candidate); ++suffix) candidate = name + std::to_string(suffix);
  return candidate;
}

}  // namespace lastcall::openapi
