#include <brotli/decode.h>
#include <zlib.h>
#include <zstd.h>

#include <cctype>
#include <cstdint>
#include <filesystem>
#include <format>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <lastcall/middleware/compress.hpp>

#include "support/http2_client.hpp"
#include "support/process.hpp"
#include "support/test_service.hpp"

namespace lastcall::testing {
namespace {

struct decoded_body {
  std::string text;
  bool is_complete = false;
};

/// Decodes `input`, which can be a prefix of an encoded body, with the reference library of `coding`.
decoded_body decode_body(std::string_view coding, std::string input) {
  decoded_body result{.text = std::string(std::size_t{1} << 20U, '\0')};
  auto* const source = reinterpret_cast<std::uint8_t*>(input.data());
  auto* const destination = reinterpret_cast<std::uint8_t*>(result.text.data());
  if (coding == "gzip") {
    z_stream state{};
    inflateInit2_(&state, MAX_WBITS + 16, ZLIB_VERSION, sizeof(state));
    state.next_in = source;
    state.avail_in = static_cast<uInt>(input.size());
    state.next_out = destination;
    state.avail_out = static_cast<uInt>(result.text.size());
    result.is_complete = inflate(&state, Z_SYNC_FLUSH) == Z_STREAM_END;
    result.text.resize(state.total_out);
    inflateEnd(&state);
  } else if (coding == "br") {
    BrotliDecoderState* const state = BrotliDecoderCreateInstance(nullptr, nullptr, nullptr);
    const std::uint8_t* next_input = source;
    std::uint8_t* next_output = destination;
    std::size_t input_size = input.size();
    std::size_t free_size = result.text.size();
    result.is_complete = BrotliDecoderDecompressStream(state, &input_size, &next_input, &free_size, &next_output,
                                                       nullptr) == BROTLI_DECODER_RESULT_SUCCESS;
    result.text.resize(result.text.size() - free_size);
    BrotliDecoderDestroyInstance(state);
  } else {
    ZSTD_DCtx* const state = ZSTD_createDCtx();
    ZSTD_inBuffer input_buffer{source, input.size(), 0};
    ZSTD_outBuffer output_buffer{destination, result.text.size(), 0};
    result.is_complete = ZSTD_decompressStream(state, &output_buffer, &input_buffer) == 0;
    result.text.resize(output_buffer.pos);
    ZSTD_freeDCtx(state);
  }
  return result;
}

std::string make_numbered_lines(std::size_t size) {
  std::string lines;
  for (int number = 0; lines.size() < size; ++number) lines.append("line ").append(std::to_string(number)) += '\n';
  lines.resize(size);
  return lines;
}

void expect_encoded_body(const http_response& received, const std::string& coding, const std::string& expected) {
  EXPECT_EQ(received.get_header("content-encoding"), coding);
  EXPECT_EQ(received.get_header("vary"), "Accept-Encoding");
  EXPECT_LT(received.body.size(), expected.size() / 2);
  const decoded_body decoded = decode_body(coding, received.body);
  EXPECT_TRUE(decoded.is_complete);
  EXPECT_TRUE(decoded.text == expected);
}

class CompressionCoding : public ::testing::TestWithParam<std::string> {
 protected:
  CompressionCoding() { app.use(compress()); }

  std::string accept_header = std::format("Accept-Encoding: {}\r\n", GetParam());
  std::string content = make_numbered_lines(600'000);
  topic events;
  // A blocking producer occupies the only thread, so the filter must not depend on this pool.
  test_service app{{.blocking = {.threads = 1, .queue = 4}}};
};

INSTANTIATE_TEST_SUITE_P(All, CompressionCoding, ::testing::Values("gzip", "br", "zstd"),
                         [](const auto& coding) { return coding.param; });

TEST_P(CompressionCoding, EncodesBufferedBodiesOnBothProtocols) {
  app.get("/{size}", [&](request& incoming) { return text(content.substr(0, incoming.param<std::size_t>("size"))); });
  app.start();
  client connection = app.connect();
  http2_client multiplexed{app.connect(), 1U << 20U};
  int stream_id = 1;
  for (const std::size_t size : {2000, 600'000, 2000}) {
    const std::string target = std::format("/{}", size);
    const http_response received = connection.send_request(make_get(target, accept_header));
    expect_encoded_body(received, GetParam(), content.substr(0, size));
    EXPECT_EQ(received.headers.contains("content-length"), size == 2000);
    multiplexed.send(make_headers_frame(stream_id, "GET", target, true, {{"accept-encoding", GetParam()}}));
    expect_encoded_body(multiplexed.wait_for_response(stream_id), GetParam(), content.substr(0, size));
    stream_id += 2;
  }
}

TEST_P(CompressionCoding, EncodesStreamOfBlockingProducer) {
  app.get("/stream", [&](request&) {
    const auto write_content = [&](blocking_writer& output) {
      for (std::size_t offset = 0; offset < content.size(); offset += 100'000)
        output.write(content.substr(offset, 100'000));
    };
    return stream("text/csv", write_content, content.size());
  });
  app.start();
  expect_encoded_body(app.send_request(make_get("/stream", accept_header)), GetParam(), content);
}

TEST_P(CompressionCoding, FlushesEachEventAndEndsSubscriptionCleanly) {
  app.subscription("/events", [&](request&, subscriber& follower) { return follower.follow(events); });
  app.start();
  client connection = app.connect();
  connection.send(make_get("/events", accept_header));
  EXPECT_EQ(connection.read_head().get_header("content-encoding"), GetParam());
  wait_until([&] { return events.subscribers() == 1; });
  std::string encoded;
  for (const std::string data : {"first", "second"}) {
    events.publish({.data = data});
    while (!decode_body(GetParam(), encoded).text.contains("data: " + data + "\n")) encoded += connection.read_chunk();
  }
  app.request_stop();
  for (std::string chunk = connection.read_chunk(); !chunk.empty(); chunk = connection.read_chunk()) encoded += chunk;
  const decoded_body decoded = decode_body(GetParam(), encoded);
  EXPECT_TRUE(decoded.is_complete);
  EXPECT_THAT(decoded.text, HasSubstr("retry:"));
  connection.close();
  EXPECT_EQ(app.wait().exit_code(), 0);
}

TEST(Compression, NegotiatesCodingByWeightAndThenByPreference) {
  test_service app;
  app.use(compress());
  app.get("/text", [](request&) { return text(make_numbered_lines(2000)); });
  app.start();
  client connection = app.connect();
  const std::vector<std::pair<std::string, std::string>> cases{{"gzip, deflate, br, zstd", "zstd"},
                                                               {"GZip", "gzip"},
                                                               {"x-gzip", "gzip"},
                                                               {"gzip;q=0.9, br ; Q=0.5", "gzip"},
                                                               {"*", "zstd"},
                                                               {"*, zstd;q=0", "br"},
                                                               {"gzip;q=0.000", ""},
                                                               {"gzip;q=2", ""},
                                                               {"gzip;q=", ""},
                                                               {"", ""},
                                                               {"gzip;q=0.5, identity", ""},
                                                               {"deflate", ""},
                                                               {"br;q=0.1\r\nAccept-Encoding: gzip", "gzip"}};
  for (const auto& [accepted, expected] : cases) {
    const http_response received = connection.send_request(make_get("/text", "Accept-Encoding: " + accepted + "\r\n"));
    EXPECT_EQ(received.get_header("content-encoding"), expected) << accepted;
    EXPECT_EQ(received.get_header("vary"), "Accept-Encoding");
  }
}

TEST(Compression, LeavesIneligibleBodiesUnchanged) {
  const std::string content = make_numbered_lines(2000);
  test_service app;
  app.use(compress({.extra_types = {"application/x-protobuf"}}));
  app.get("/text",
          [&](request& incoming) { return text(content).set_header(incoming.query("name"), incoming.query("value")); });
  app.get("/small", [](request&) { return text("small"); });
  app.start();
  const std::string accept_header = "Accept-Encoding: gzip\r\n";
  for (const std::string query : {"Content-Type&value=image/png", "Cache-Control&value=public,+no-transform",
                                  "Content-Encoding&value=br", "Content-Digest&value=x"}) {
    EXPECT_EQ(app.send_request(make_get("/text?name=" + query, accept_header)).body, content) << query;
  }
  EXPECT_EQ(app.send_request(make_get("/small", accept_header)).body, "small");
  EXPECT_EQ(app.send_request(make_get("/text?name=A&value=b", accept_header + "Cache-Control: no-transform\r\n")).body,
            content);
  expect_encoded_body(app.send_request(make_get("/text?name=Content-Type&value=application/x-protobuf", accept_header)),
                      "gzip", content);
}

TEST(Compression, PreservesValidatorsRangesAndHeadOfFile) {
  const std::filesystem::path path = LASTCALL_SOURCE_DIR "/docs/guide.md";
  const std::string content = read_file(path);
  test_service app;
  app.use(compress());
  app.get("/file", [&](request& incoming) { return file(incoming, path).set_header("Content-Type", "text/markdown"); });
  app.start();
  const std::string accept_header = "Accept-Encoding: gzip\r\n";
  client connection = app.connect();
  const std::string weak_tag = "W/" + connection.send_request(make_get("/file")).get_header("etag");
  const http_response whole = connection.send_request(make_get("/file", accept_header));
  expect_encoded_body(whole, "gzip", content);
  EXPECT_EQ(whole.get_header("etag"), weak_tag);
  EXPECT_FALSE(whole.headers.contains("accept-ranges"));

  connection.send("HEAD" + make_get("/file", accept_header).substr(3));
  const http_response head = connection.read_head();
  EXPECT_EQ(head.get_header("content-encoding"), "gzip");
  EXPECT_FALSE(head.headers.contains("content-length"));
  connection.send(make_get("/file", accept_header + "If-None-Match: " + weak_tag + "\r\n"));
  const http_response cached = connection.read_head();
  EXPECT_EQ(cached.status, 304);
  EXPECT_EQ(cached.get_header("etag"), weak_tag);
  EXPECT_EQ(cached.get_header("vary"), "Accept-Encoding");

  const std::string range_headers = accept_header + "Range: bytes=0-1999\r\n";
  EXPECT_EQ(connection.send_request(make_get("/file", range_headers)).body, content.substr(0, 2000));
  EXPECT_EQ(connection.send_request(make_get("/file", range_headers + "If-Range: " + weak_tag + "\r\n")).status, 200);
}

TEST(Compression, SendsStreamsUnencodedUnderMemoryPressure) {
  const topic events;
  test_service app{{.limits = {.max_buffered_bytes = std::size_t{4} << 20U}}};
  app.use(compress());
  app.subscription("/events", [&](request&, subscriber& follower) { return follower.follow(events); });
  app.start();
  std::vector<client> connections;
  for (const char* expected : {"gzip", "gzip", ""}) {
    connections.emplace_back(app.connect()).send(make_get("/events", "Accept-Encoding: gzip\r\n"));
    EXPECT_EQ(connections.back().read_head().get_header("content-encoding"), expected);
  }
}

TEST(Compression, ReportsInvalidLevelAtStart) {
  test_service app;
  app.use(compress({.gzip_level = 10}));
  EXPECT_THAT([&] { app.start(); }, ::testing::ThrowsMessage<std::invalid_argument>(HasSubstr("gzip_level is 10")));
}

class uppercase_filter final : public body_filter {
 public:
  void process_chunk(std::string_view input, bool /*is_last*/, std::string& output) override {
    for (const unsigned char byte : input) output += static_cast<char>(std::toupper(byte));
  }
};

/// Runs `step` on a thread for each chunk, and then copies the chunk.
class offloaded_filter final : public body_filter {
 public:
  explicit offloaded_filter(std::function<void()> step) : step_{std::move(step)} {}
  void process_chunk(std::string_view input, bool /*is_last*/, std::string& output) override {
    step_();
    output += input;
  }
  [[nodiscard]] std::size_t get_max_inline_size() const noexcept override { return 0; }

 private:
  std::function<void()> step_;
};

void add_offloaded_filter_route(test_service& app, const std::function<void()>& step) {
  app.get("/filtered", [step](request&) {
    response outgoing = text("body");
    outgoing.add_body_filter([step](auto) { return std::make_unique<offloaded_filter>(step); });
    return outgoing;
  });
}

TEST(BodyFilter, RunsBeforeFilterOfOuterMiddleware) {
  test_service app;
  app.use(compress());
  app.use([](request&, response& outgoing) {
    outgoing.add_body_filter([](std::optional<std::uint64_t>) { return std::make_unique<uppercase_filter>(); });
  });
  app.get("/{size}", [](request& incoming) { return text(std::string(incoming.param<std::size_t>("size"), 'a')); });
  app.start();
  for (const std::size_t size : {2000, 100'000}) {
    const http_response received = app.send_request(make_get(std::format("/{}", size), "Accept-Encoding: zstd\r\n"));
    expect_encoded_body(received, "zstd", std::string(size, 'A'));
  }
}

TEST(BodyFilter, AbortsResponseAndLogsWhenItThrows) {
  test_service app;
  add_offloaded_filter_route(app, [] { throw std::runtime_error{"broken filter"}; });
  app.start();
  EXPECT_THROW((void)app.send_request(make_get("/filtered")), connection_closed_error);
  EXPECT_THAT(app.get_log().wait_for_line("request failed"), HasSubstr("broken filter"));
  EXPECT_EQ(app.stop().in_total.failed, 1);
}

TEST(BodyFilter, CountsUnfinishedResponsesExactlyAtTheCut) {
  gate release;
  test_service app{with_immediate_cut()};
  app.add_basic_routes();
  add_offloaded_filter_route(app, [&] { release.block_until_open(); });
  app.start();
  client connection = app.connect();
  connection.send(make_get("/filtered"));
  EXPECT_EQ(connection.read_head().status, 200);
  http2_client multiplexed{app.connect()};
  multiplexed.send(make_headers_frame(1, "GET", "/filtered"));
  multiplexed.wait_for_head(1);
  release.wait_for_arrivals();
  EXPECT_EQ(app.send_request(make_get("/hello")).body, "hello");

  app.request_stop();
  EXPECT_THROW((void)connection.read_chunk(), connection_closed_error);
  EXPECT_TRUE(multiplexed.wait_for_response(1).reset_code);
  multiplexed.read_until_closed();
  release.open();
  const report stop_report = app.wait();
  EXPECT_THAT(format_work_items(stop_report.cut), ElementsAre("GET /filtered x2"));
  EXPECT_EQ(stop_report.exit_code(), 1);
}

}  // namespace
}  // namespace lastcall::testing
