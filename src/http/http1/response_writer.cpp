#include "http/http1/response_writer.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <format>
#include <utility>

#include <boost/beast/http/status.hpp>

namespace lastcall::http {

void date_cache::format_date(std::time_t now) {
  second_ = now;
  text_ = std::format("{:%a, %d %b %Y %T} GMT", std::chrono::sys_seconds{std::chrono::seconds{now}});
}

void write_chunk_size(std::string& output, std::size_t size) {
  std::array<char, 16> digits{};
  output.append(digits.data(), std::to_chars(digits.begin(), digits.end(), size, 16).ptr).append("\r\n");
}

// It is flattened so that each copy of a literal has a constant size.
[[gnu::flatten]] void write_head(std::string& output, const response& head, const generated_fields& generated) {
  const std::string_view content_type = head.headers().get_static_content_type();
  const std::string_view field_lines = head.headers().get_field_lines();
  constexpr std::size_t max_generated_size = 256;
  const std::size_t start = output.size();

  output.resize_and_overwrite(
      start + max_generated_size + content_type.size() + field_lines.size(), [&](char* buffer, std::size_t size) {
        char* cursor = buffer + start;
        const auto append = [&cursor](auto... parts) {
          ((cursor = std::ranges::copy(std::string_view{parts}, cursor).out), ...);
        };
        const auto append_number = [&](auto number) { cursor = std::to_chars(cursor, buffer + size, number).ptr; };

        if (head.status() == 200) {
          append("HTTP/1.1 200 OK");
        } else {
          append("HTTP/1.1 ");
          append_number(head.status());
          const auto known_status = boost::beast::http::int_to_status(static_cast<unsigned>(head.status()));
          append(" ", known_status == boost::beast::http::status::unknown
                          ? ""
                          : boost::beast::http::obsolete_reason(known_status));
        }
        append("\r\nDate: ", generated.date);
        if (!content_type.empty()) append("\r\nContent-Type: ", content_type);
        if (!generated.connection.empty()) append("\r\nConnection: ", generated.connection);
        if (may_have_body(head.status()) && generated.length) {
          append("\r\nContent-Length: ");
          append_number(*generated.length);
        } else if (may_have_body(head.status()) && generated.chunked) {
          append("\r\nTransfer-Encoding: chunked");
        }
        append("\r\n", field_lines, "\r\n");
        return cursor - buffer;
      });
}

}  // namespace lastcall::http
