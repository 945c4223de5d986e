#include <algorithm>
#include <stdexcept>
#include <string_view>

#include <lastcall/http/event.hpp>

#include "http/message/syntax.hpp"

namespace lastcall {

std::string to_text(const event& source) {
  if (!http::is_single_line(source.id) || !http::is_single_line(source.type)) {
    throw std::invalid_argument{"event::id or event::type contains a control character"};
  }
  std::string lines;
  lines.reserve(source.data.size() + source.id.size() + source.type.size() + 24);
  if (!source.id.empty()) lines.append("id: ").append(source.id) += '\n';
  if (!source.type.empty()) lines.append("event: ").append(source.type) += '\n';
  for (std::string_view remaining = source.data;;) {
    const std::string_view line{
        remaining.begin(), std::ranges::find_if(remaining, [](char byte) { return byte == '\r' || byte == '\n'; })};
    lines.append("data: ").append(line) += '\n';
    if (line.size() == remaining.size()) break;
    remaining.remove_prefix(line.size());
    remaining.remove_prefix(remaining.starts_with("\r\n") ? 2 : 1);
  }
  lines += '\n';
  return lines;
}

}  // namespace lastcall
