#include "fuzz.hpp"

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <span>
#include <utility>

namespace lastcall::fuzz {
namespace {

using fuzz_target = void (*)(std::string_view);
fuzz_target selected_target = nullptr;

/// Returns `bytes` with the escape sequences that the seed files use.
std::string escape_bytes(std::string_view bytes) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string text;
  for (const unsigned char byte : bytes) {
    if (byte == '\r' || byte == '\n') {
      text += byte == '\r' ? "\\r" : "\\n";
    } else if (byte < ' ' || byte > '~' || byte == '\\') {
      text += {'\\', 'x', digits[byte / 16], digits[byte % 16]};
    } else {
      text += static_cast<char>(byte);
    }
  }
  return text;
}

[[noreturn]] void abort_with_violation(std::string_view property, const std::string& evidence,
                                       std::source_location caller) {
  const std::string location = std::string{caller.file_name()} + ':' + std::to_string(caller.line());
  std::fputs((location + ": property violated: " + std::string{property} + '\n' + evidence + '\n').c_str(), stderr);
  std::abort();
}

}  // namespace

void require(bool condition, std::string_view property, std::string_view evidence, std::source_location caller) {
  if (!condition) abort_with_violation(property, escape_bytes(evidence), caller);
}

void require_equal(std::string_view left, std::string_view right, std::string_view property,
                   std::source_location caller) {
  if (left != right) abort_with_violation(property, "< " + escape_bytes(left) + "\n> " + escape_bytes(right), caller);
}

std::uint8_t consume_byte(std::string_view& input) {
  return input.empty() ? 0 : static_cast<std::uint8_t>(std::exchange(input, input.substr(1)).front());
}

std::string_view consume_until(std::string_view& input, char separator) {
  const std::string_view prefix = input.substr(0, input.find(separator));
  input.remove_prefix(std::min(prefix.size() + 1, input.size()));
  return prefix;
}

std::vector<std::string_view> split_fields(std::string_view text, char separator) {
  std::vector<std::string_view> fields(std::ranges::count(text, separator) + 1);
  for (std::string_view& field : fields) field = consume_until(text, separator);
  return fields;
}

std::vector<std::string_view> split_into_chunks(std::string_view bytes, std::uint8_t seed) {
  // The limit grows with the input, because a long input in one-byte chunks would make a run too slow.
  const std::size_t max_chunk_size = std::max(std::size_t{1} << (seed % 8U), bytes.size() / 128);
  std::vector<std::string_view> chunks;
  for (std::uint32_t state = seed; !bytes.empty(); bytes.remove_prefix(chunks.back().size())) {
    state = state * 1'664'525U + 1'013'904'223U;
    chunks.push_back(bytes.substr(0, 1 + (state >> 16U) % max_chunk_size));
  }
  return chunks;
}

// NOLINTBEGIN(readability-identifier-naming, readability-non-const-parameter): libFuzzer declares these.

// libFuzzer ignores an argument that begins with two dashes.
extern "C" int LLVMFuzzerInitialize(int* argument_count, char*** arguments) {
  constexpr auto targets = std::to_array<std::pair<std::string_view, fuzz_target>>({{"--http1", fuzz_http1},
                                                                                    {"--http2", fuzz_http2},
                                                                                    {"--routing", fuzz_routing},
                                                                                    {"--upstream", fuzz_upstream},
                                                                                    {"--settings", fuzz_settings},
                                                                                    {"--control", fuzz_control},
                                                                                    {"--browser", fuzz_browser},
                                                                                    {"--schema", fuzz_schema},
                                                                                    {"--client", fuzz_client}});
  std::string usage = "Pass one of these flags to select a target:";
  for (const auto& [flag, target] : targets) {
    usage.append(" ").append(flag);
    if (std::ranges::contains(std::span{*arguments, static_cast<std::size_t>(*argument_count)}, flag))
      selected_target = target;
  }
  if (selected_target != nullptr) return 0;
  std::fputs((usage + '\n').c_str(), stderr);
  std::_Exit(2);
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  selected_target({data, size});
  return 0;
}

// NOLINTEND(readability-identifier-naming, readability-non-const-parameter)

}  // namespace lastcall::fuzz
