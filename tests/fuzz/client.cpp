// The input is a split seed, followed by bytes that serve as a URL, as a redirect's location and as a gzip body.

#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include <lastcall/client/url.hpp>

#include "client/call/url.hpp"
#include "fuzz.hpp"
#include "http/compression/gzip_decoder.hpp"
#include "http/message/syntax.hpp"
#include "http/message/target.hpp"

namespace lastcall::fuzz {
namespace {

void check_call_url(std::string_view text) {
  const std::string component = encode_url_component(text);
  require(component.find_first_of("/?#&=+") == std::string::npos, "an encoded component has no delimiter", component);
  require_equal(http::decode_query(component), text, "an encoded component decodes to its text");

  http_client::parsed_url url;
  try {
    url = http_client::parse_url(text);
  } catch (const std::invalid_argument&) {
    return;
  }
  const std::string target = http_client::resolve_target("/a/b?c", url.target);
  require(http::is_origin_form(target) && !target.contains('#'), "a target cannot end the request line", target);
  require(!http_client::has_dot_segment(target), "a resolved target has no dot segment", target);
  require(http::is_single_line(url.authorization), "credentials cannot end their header", url.authorization);
  if (!url.server) return;
  require(http::is_origin_form('/' + url.server->authority), "a host cannot end its header", url.server->authority);
  require(!url.server->is_unix_socket(), "a URL cannot select a Unix socket", text);
  const http_client::parsed_url reparsed = http_client::parse_url(url.server->text + url.target);
  require_equal(reparsed.server.value().text + reparsed.target, url.server->text + url.target,
                "a parsed URL is stable");
}

/// Returns the output of decoding `chunks` in steps of `step_bytes`, followed by the decoder's result.
std::string decode_gzip_chunks(const std::vector<std::string_view>& chunks, std::size_t step_bytes) {
  http::gzip_decoder decoder;
  std::string output;
  try {
    for (std::string_view chunk : chunks) {
      while (!chunk.empty() || decoder.has_pending_output()) {
        const std::size_t previous_size = output.size();
        decoder.decode(chunk, output, step_bytes);
        require(output.size() - previous_size <= step_bytes, "a step produces at most max_bytes");
      }
    }
  } catch (const http::invalid_gzip&) {
    return "invalid";
  }
  return output + (decoder.is_complete() ? "complete" : "truncated");
}

}  // namespace

void fuzz_client(std::string_view input) {
  const std::uint8_t seed = consume_byte(input);
  check_call_url(input);
  require_equal(decode_gzip_chunks({input}, 1 << 20), decode_gzip_chunks(split_into_chunks(input, seed), 64U + seed),
                "splitting the input does not change the result");
}

}  // namespace lastcall::fuzz
