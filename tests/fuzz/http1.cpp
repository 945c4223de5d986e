// The input is a `client_behavior`, followed by the bytes that the client sends.

#include "fuzz.hpp"
#include "http/http1/response_parser.hpp"
#include "http/http2/fields.hpp"
#include "simulation.hpp"

namespace lastcall::fuzz {
namespace {

struct parsed_http1_response {
  response head;
  std::string body;
  http::response_framing framing;
  bool is_bodiless = false;
};

/// Parses the responses in `output`. It stops at an incomplete response and at WebSocket frames.
std::vector<parsed_http1_response> parse_responses(std::string_view output) {
  constexpr std::string_view interim = "HTTP/1.1 100 Continue\r\n\r\n";
  std::vector<parsed_http1_response> responses;
  while (true) {
    if (output.starts_with(interim)) output.remove_prefix(interim.size());
    const std::size_t head_end = output.find("\r\n\r\n");
    if (head_end == std::string_view::npos) return responses;
    require(responses.empty() || responses.back().framing.keep_alive,
            "no response follows one that closes the connection", output);

    // No handler's body begins with a status line, so this identifies a response to HEAD.
    const std::string_view rest = output.substr(head_end + 4);
    parsed_http1_response& parsed = responses.emplace_back();
    parsed.is_bodiless = rest.empty() || rest.starts_with("HTTP/");
    http::http1_response_parser parser;
    parser.begin_response(parsed.is_bodiless);
    output.remove_prefix(parser.parse_input(output, parsed.body));  // This throws for a malformed response.
    parsed.head = parser.take_head();
    parsed.framing = parser.get_framing();
    if (!parsed.framing.done) return responses;
  }
}

/// Checks the responses against the handler calls and the report. The client must have read all output, with no cut.
void check_http1_responses(const simulation_result& run, const std::vector<parsed_http1_response>& responses) {
  std::size_t next_call_index = 0;
  std::size_t rejected_count = 0;
  for (const parsed_http1_response& parsed : responses) {
    rejected_count += parsed.head.status() == 503 ? 1 : 0;
    const auto index = parsed.head.header("X-Call");
    if (!index) continue;
    require(std::stoul(std::string{*index}) >= next_call_index, "responses are in the order of their requests",
            run.output);
    next_call_index = std::stoul(std::string{*index}) + 1;
    const handler_call& call = run.calls.at(next_call_index - 1);
    if (call.method == "HEAD") require(parsed.is_bodiless, "a response to HEAD has no body", run.output);
    if (call.method == "HEAD" || !call.is_finite) continue;
    require_equal(parsed.body, call.response_body, "the client receives the handler's body unchanged");
    require(parsed.framing.done || (!parsed.framing.chunked && !parsed.framing.length), "a response is complete",
            run.output);
  }
  for (std::size_t index = 0; index < run.calls.size(); ++index) {
    const bool has_response = run.output.contains("\r\nX-Call: " + std::to_string(index) + "\r\n");
    require(has_response || !run.calls[index].is_finite, "every handler call has a response", run.output);
  }
  const work_counts& counts = run.stop_report.in_total;
  // The rejected messages of a WebSocket are counted too, and have no response.
  const bool is_upgraded = !responses.empty() && responses.back().head.status() == 101;
  const std::uint64_t total_count = counts.finished + counts.rejected;
  require(total_count == responses.size() ||
              (is_upgraded && total_count > responses.size() && counts.finished <= responses.size()),
          "the report counts each response", run.output);
  require(counts.rejected >= rejected_count, "a 503 counts as rejected", run.output);
  if (std::ranges::all_of(run.calls, &handler_call::is_finite))
    require(run.closed_by_server, "the server closes the connection");
}

/// Returns the deterministic part of a run. It omits dates, and the order of WebSocket pongs among the messages.
std::string summarize(const simulation_result& run, const std::vector<parsed_http1_response>& responses) {
  std::string summary;
  for (const handler_call& call : run.calls) summary += call.request_dump + '\n';
  for (const parsed_http1_response& parsed : responses) {
    summary += std::to_string(parsed.head.status()) + (parsed.framing.keep_alive ? " open " : " last ") + parsed.body;
  }
  return summary;
}

}  // namespace

void fuzz_http1(std::string_view input) {
  const client_behavior behavior = client_behavior::consume_from(input);
  if (input.starts_with(http::http2_preface)) return;
  const simulation_result split = simulate_client(input, behavior);
  require(!split.drain_outlived_client, "a drain ends once the client has disconnected", split.output);
  const auto responses = parse_responses(split.output);
  if (behavior.can_lose_responses()) return;
  if (!split.depends_on_timing) check_http1_responses(split, responses);
  if (behavior.disruption != disruption_kind::none) return;

  const simulation_result unsplit = simulate_client(input, {});
  if (unsplit.depends_on_timing || split.depends_on_timing) return;
  require_equal(summarize(unsplit, parse_responses(unsplit.output)), summarize(split, responses),
                "splitting the input does not change the result");
}

}  // namespace lastcall::fuzz
