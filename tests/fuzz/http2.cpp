// The input is a `client_behavior`, followed by the lines of an `http2_script`.

#include <algorithm>
#include <limits>
#include <memory>
#include <optional>
#include <set>

#include <nghttp2/nghttp2.h>

#include "fuzz.hpp"
#include "http2_script.hpp"
#include "simulation.hpp"

namespace lastcall::fuzz {
namespace {

struct parsed_http2_response {
  std::map<std::string, std::string> fields;
  std::string body;
  std::optional<std::uint32_t> reset_code;
  bool ended = false;
};

/// Reads the server's frames, and checks their order.
class http2_output {
 public:
  explicit http2_output(std::string_view output) {
    nghttp2_hd_inflater* inflater = nullptr;
    require(nghttp2_hd_inflate_new(&inflater) == 0, "nghttp2 allocates an HPACK decoder");
    inflater_.reset(inflater);
    while (output.size() >= 9 && output.size() >= 9 + decode_big_endian(output.substr(0, 3))) {
      const std::string_view payload = output.substr(9, decode_big_endian(output.substr(0, 3)));
      read_frame(output[3], (output[4] & NGHTTP2_FLAG_END_STREAM) != 0, decode_big_endian(output.substr(5, 4)),
                 payload);
      output.remove_prefix(9 + payload.size());
    }
  }

  std::map<std::uint32_t, parsed_http2_response> responses;
  std::uint32_t last_stream_id = std::numeric_limits<std::uint32_t>::max();
  bool has_connection_error = false;
  bool has_reset = false;
  std::size_t data_bytes = 0;

 private:
  static std::uint32_t decode_big_endian(std::string_view bytes) {
    return std::ranges::fold_left(bytes, 0U, [](std::uint32_t sum, unsigned char byte) { return sum << 8U | byte; });
  }

  void read_frame(char type, bool is_end_stream, std::uint32_t stream_id, std::string_view payload) {
    if (type == NGHTTP2_GOAWAY) {
      require(decode_big_endian(payload.substr(0, 4)) <= last_stream_id, "a GOAWAY never raises the last stream id");
      last_stream_id = decode_big_endian(payload.substr(0, 4));
      has_connection_error = has_connection_error || decode_big_endian(payload.substr(4, 4)) != NGHTTP2_NO_ERROR;
    } else if (type == NGHTTP2_RST_STREAM) {
      if (!responses[stream_id].reset_code) responses[stream_id].reset_code = decode_big_endian(payload);
      has_reset = true;
    } else if (type == NGHTTP2_HEADERS || type == NGHTTP2_DATA) {
      parsed_http2_response& parsed = responses[stream_id];
      require(!parsed.ended && !parsed.reset_code, "no frame follows the end of a stream");
      const bool has_head = parsed.fields.contains(":status") && parsed.fields[":status"] != "100";
      require(has_head == (type == NGHTTP2_DATA), "a response is one HEADERS frame followed by DATA frames");
      parsed.ended = is_end_stream;
      if (type == NGHTTP2_HEADERS) return read_fields(payload, parsed);
      parsed.body += payload;
      data_bytes += payload.size();
    }
  }

  void read_fields(std::string_view block, parsed_http2_response& parsed) {
    for (int state = 0; (state & NGHTTP2_HD_INFLATE_FINAL) == 0;) {
      nghttp2_nv field{};
      const auto consumed_bytes = nghttp2_hd_inflate_hd2(
          inflater_.get(), &field, &state, reinterpret_cast<const std::uint8_t*>(block.data()), block.size(), 1);
      require(consumed_bytes >= 0, "a header block is valid HPACK", block);
      block.remove_prefix(static_cast<std::size_t>(consumed_bytes));
      if ((state & NGHTTP2_HD_INFLATE_EMIT) == 0) continue;
      parsed.fields[{field.name, field.name + field.namelen}] = {field.value, field.value + field.valuelen};
    }
    nghttp2_hd_inflate_end_headers(inflater_.get());
  }

  std::unique_ptr<nghttp2_hd_inflater, void (*)(nghttp2_hd_inflater*)> inflater_{nullptr, nghttp2_hd_inflate_del};
};

void check_http2_calls(const http2_script& script, const simulation_result& run, http2_output& output,
                       bool expects_every_response) {
  std::set<std::uint32_t> handled_stream_ids;
  for (const handler_call& call : run.calls) {
    const auto stream_id = static_cast<std::uint32_t>(std::stoul(call.stream_id));
    require(handled_stream_ids.insert(stream_id).second, "a request runs once", call.request_dump);
    require(script.streams.at(stream_id).ended, "a handler receives only a request that has ended", call.request_dump);
    require_equal(call.request_body, script.streams.at(stream_id).body, "a handler receives the body that was sent");

    parsed_http2_response& parsed = output.responses[stream_id];
    require(stream_id <= output.last_stream_id && parsed.reset_code != NGHTTP2_REFUSED_STREAM,
            "a refused stream never ran", call.request_dump);
    if (!call.is_finite) continue;
    if (parsed.ended && parsed.fields.contains("x-call") && parsed.fields[":status"] == "200") {
      require_equal(parsed.body, call.method == "HEAD" ? "" : call.response_body,
                    "the client receives the handler's body unchanged");
    }
    if (expects_every_response)
      require(parsed.ended || parsed.reset_code, "every handler call has a response or a reset", call.request_dump);
  }
}

std::string summarize(const http2_output& output) {
  std::string summary;
  for (const auto& [stream_id, parsed] : output.responses) {
    if (parsed.ended)
      summary += std::to_string(stream_id) + ' ' + parsed.fields.at(":status") + ' ' + parsed.body + '\n';
  }
  return summary;
}

}  // namespace

void fuzz_http2(std::string_view input) {
  const client_behavior behavior = client_behavior::consume_from(input);
  const http2_script script{input};
  const auto can_deliver_all_responses = [&script](const simulation_result& run, const http2_output& output) {
    constexpr std::size_t initial_window_size = 65'535;
    return !script.can_block_responses && !output.has_connection_error && !run.depends_on_timing &&
           output.data_bytes < initial_window_size;
  };

  const simulation_result split = simulate_client(script.bytes, behavior);
  http2_output output{split.output};
  if (script.has_untracked_frames) return;
  require(!split.drain_outlived_client, "a drain ends once the client has disconnected");
  check_http2_calls(script, split, output, !behavior.can_lose_responses() && can_deliver_all_responses(split, output));

  // A reset or an error takes effect before the requests of the same read, so with either the result depends on the
  // splits.
  if (behavior.disruption != disruption_kind::none || !can_deliver_all_responses(split, output) || output.has_reset)
    return;
  const simulation_result unsplit = simulate_client(script.bytes, {});
  const http2_output unsplit_output{unsplit.output};
  if (!can_deliver_all_responses(unsplit, unsplit_output) || unsplit_output.has_reset) return;
  require_equal(summarize(unsplit_output), summarize(output), "splitting the input does not change the result");
}

}  // namespace lastcall::fuzz
