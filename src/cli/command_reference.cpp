#include "cli/command_reference.hpp"

#include <array>
#include <utility>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

namespace lastcall::cli {

// GCC 16 falsely reports that the vector from `get_options` is freed at an offset.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wfree-nonheap-object"
std::vector<command_reference> describe_subcommands() {
  std::vector<command_reference> references;
  for (const auto& command : make_subcommands()) {
    command_reference reference{.info = command->get_info()};
    const std::string name{reference.info.name};
    const std::array flags{name.c_str(), "--help-all"};
    CLI::App parser;
    command->add_options(parser, {.flags = flags});
    for (const CLI::Option* option : parser.get_options()) {
      if (option->get_lnames().empty()) continue;
      const std::string value_name =
          option->get_option_text().empty() ? option->get_type_name() : option->get_option_text();
      reference.options.push_back({.name = option->get_lnames().front(),
                                   .value_name = value_name,
                                   .description = option->get_description(),
                                   .requires_value = option->get_expected_min() > 0 && !value_name.starts_with('[')});
    }
    references.push_back(std::move(reference));
  }
  return references;
}
#pragma GCC diagnostic pop

std::string escape_with_backslash(std::string_view text, std::string_view special_characters) {
  std::string escaped;
  for (const char character : text) {
    if (special_characters.contains(character)) escaped += '\\';
    escaped += character;
  }
  return escaped;
}

}  // namespace lastcall::cli
