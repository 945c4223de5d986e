#include <format>
#include <functional>
#include <stop_token>
#include <utility>

#include <lastcall/middleware/multipart.hpp>

#include "http/message/content_encoding.hpp"
#include "http/multipart/multipart_parser.hpp"
#include "middleware/staged_file.hpp"

namespace lastcall {
namespace {

using multipart_result = http::multipart_parser::read_result;

constexpr mode_t saved_part_mode = 0666;

std::shared_ptr<http::multipart_parser> make_multipart_parser(const request& incoming,
                                                              const multipart_limits& part_limits) {
  http::require_unencoded_body(incoming.headers());
  return std::make_shared<http::multipart_parser>(incoming.header("Content-Type").value_or(""), part_limits);
}

void append_part_text(std::string& content, std::string_view chunk, const multipart_limits& part_limits) {
  if (content.size() + chunk.size() > part_limits.max_text_bytes) {
    throw http_error{413, std::format("a multipart field exceeds max_text_bytes of {}", part_limits.max_text_bytes)};
  }
  content += chunk;
}

/// Runs `work` on the service's pool. The upload has already been admitted, so a full queue does not reject it.
task<> run_file_operation(std::function<void()> work) {
  return detail::run_blocking(nullptr, [operation = std::move(work)](const std::stop_token&) { operation(); }, true);
}

}  // namespace

multipart::multipart(const request& incoming, upload body, const multipart_limits& part_limits)
    : body_{std::move(body)}, parser_{make_multipart_parser(incoming, part_limits)} {}

task<std::optional<multipart_part>> multipart::next_part() const {
  multipart_part part;
  while (true) {
    const multipart_result result = parser_->read_next_part(part);
    if (result == multipart_result::ready) co_return part;
    if (result == multipart_result::ended) co_return std::nullopt;
    parser_->append_input(co_await body_.read());
  }
}

task<std::optional<std::string>> multipart::read() const {
  std::string_view content;
  while (true) {
    const multipart_result result = parser_->read_content(content);
    if (result == multipart_result::ready) co_return std::string{content};
    if (result == multipart_result::ended) co_return std::nullopt;
    parser_->append_input(co_await body_.read());
  }
}

task<std::string> multipart::read_text() const {
  std::string content;
  while (const auto chunk = co_await read()) append_part_text(content, *chunk, parser_->get_limits());
  co_return content;
}

task<std::uint64_t> multipart::save(std::filesystem::path path) const {
  std::optional<staged_file> output;
  co_await run_file_operation([&] { output.emplace(std::move(path), saved_part_mode); });
  while (const auto chunk = co_await read()) co_await run_file_operation([&] { output->append_bytes(*chunk); });
  co_await run_file_operation([&] { output->replace_destination(); });
  co_return output->get_size();
}

blocking_multipart::blocking_multipart(const request& incoming, blocking_upload body,
                                       const multipart_limits& part_limits)
    : body_{std::move(body)}, parser_{make_multipart_parser(incoming, part_limits)} {}

std::optional<multipart_part> blocking_multipart::next_part() const {
  multipart_part part;
  while (true) {
    const multipart_result result = parser_->read_next_part(part);
    if (result == multipart_result::ready) return part;
    if (result == multipart_result::ended) return std::nullopt;
    parser_->append_input(body_.read());
  }
}

std::optional<std::string> blocking_multipart::read() const {
  std::string_view content;
  while (true) {
    const multipart_result result = parser_->read_content(content);
    if (result == multipart_result::ready) return std::string{content};
    if (result == multipart_result::ended) return std::nullopt;
    parser_->append_input(body_.read());
  }
}

std::string blocking_multipart::read_text() const {
  std::string content;
  while (const auto chunk = read()) append_part_text(content, *chunk, parser_->get_limits());
  return content;
}

std::uint64_t blocking_multipart::save(const std::filesystem::path& path) const {
  staged_file output{path, saved_part_mode};
  while (const auto chunk = read()) output.append_bytes(*chunk);
  output.replace_destination();
  return output.get_size();
}

}  // namespace lastcall
