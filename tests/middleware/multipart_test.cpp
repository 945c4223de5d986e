#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <format>
#include <iterator>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <lastcall/middleware/multipart.hpp>

#include "http/multipart/multipart_headers.hpp"
#include "http/multipart/multipart_parser.hpp"
#include "server/helpers.hpp"
#include "support/process.hpp"
#include "support/test_service.hpp"

namespace lastcall::testing {
namespace {

namespace lc = lastcall;

constexpr std::string_view multipart_type = "multipart/form-data; boundary=B";
const std::string multipart_type_line = std::format("Content-Type: {}\r\n", multipart_type);

std::string make_part(std::string_view parameters, std::string_view content) {
  return std::format("--B\r\nContent-Disposition: form-data; {}\r\n\r\n{}\r\n", parameters, content);
}

/// Returns "[name|filename|content]" for each part, or "STATUS message" for an error.
std::string parse_multipart(std::string_view body, std::size_t chunk_size, const multipart_limits& part_limits = {},
                            std::string_view content_type = multipart_type) try {
  using enum http::multipart_parser::read_result;
  http::multipart_parser parser{content_type, part_limits};
  const auto read_item = [&](auto read_function, auto& item) {
    auto result = (parser.*read_function)(item);
    for (; result == need_input; result = (parser.*read_function)(item)) {
      parser.append_input(body.empty() ? std::nullopt : std::optional{body.substr(0, chunk_size)});
      body.remove_prefix(std::min(chunk_size, body.size()));
      EXPECT_LE(parser.get_buffered_size(), chunk_size + part_limits.max_header_bytes);
    }
    return result == ready;
  };
  std::string summary;
  for (multipart_part part; read_item(&http::multipart_parser::read_next_part, part); summary += ']') {
    summary += std::format("[{}|{}|", part.name, part.filename.value_or("-"));
    for (std::string_view content; read_item(&http::multipart_parser::read_content, content);) summary += content;
  }
  return summary;
} catch (const http_error& failure) {
  return std::format("{} {}", failure.status(), failure.what());
}

TEST(MultipartParser, ReadsTheSamePartsForEveryChunkSize) {
  const std::string content = "\r\n--\r\n--Bx\r\n--B-x\n--B\r\r\n-";
  const std::string body =
      "preamble\r\n" + make_part("name=a", "") + make_part(R"(name="b"; filename="c.txt")", content) +
      "--B \t\r\ncontent-disposition:FORM-DATA;NAME=d;filename=\"\"\r\nX: y\r\n\r\n1\r\n--B--\r\nend";
  for (std::size_t chunk_size = 1; chunk_size <= body.size(); ++chunk_size) {
    ASSERT_EQ(parse_multipart(body, chunk_size), "[a|-|][b|c.txt|" + content + "][d||1]") << chunk_size;
  }
  EXPECT_EQ(parse_multipart("--B--", 1), "");
}

TEST(MultipartParser, RejectsEveryTruncation) {
  const std::string body = make_part("name=a", "content") + "--B--";
  for (std::size_t size = 0; size < body.size(); ++size) {
    EXPECT_THAT(parse_multipart(body.substr(0, size), 7), ::testing::StartsWith("400 malformed multipart")) << size;
  }
}

TEST(MultipartParser, NamesTheCauseOfMalformedInput) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"--B\r\n\r\nx\r\n", "no \"Content-Disposition"},
      {"--B\r\nno colon\r\n\r\nx\r\n", "is not \"Name: value\""},
      {"--B x\r\n\r\n", "trailing text"},
      {"--B--x\r\n", "trailing text"},
      {"--B\nContent-Disposition: form-data; name=a\n\nx\n", "CRLF"},
      {make_part("filename=a", ""), "no name"},
      {make_part("name=\"a", ""), "no closing quote"},
      {make_part("name=\"a\"b", ""), "after its quotes"},
      {make_part("name=a; name=b", ""), "repeated"},
      {make_part("name=a\nX: y", ""), "CRLF"},
      {make_part("name=a\r\nContent-Disposition: form-data; name=b", ""), "more than one"},
      {make_part("name=a\r\nContent-Transfer-Encoding: base64", ""), "Content-Transfer-Encoding"},
      {make_part("name=a\r\nContent-Type: a\x01", ""), "control character"},
  };
  for (const auto& [body, cause] : cases) {
    EXPECT_THAT(parse_multipart(body + "--B--", 5), ::testing::AllOf(::testing::StartsWith("400"), HasSubstr(cause)));
  }
  EXPECT_THAT(parse_multipart("", 1, {}, "application/json"), ::testing::StartsWith("415"));
  EXPECT_THAT(parse_multipart("", 1, {}, "multipart/form-data"), HasSubstr("no boundary parameter"));
  EXPECT_THAT(parse_multipart("", 1, {}, std::string{multipart_type} + std::string(70, 'x')), HasSubstr("1 to 70"));
  EXPECT_EQ(parse_multipart("--a; b--", 1, {}, R"(Multipart/Form-Data; charset=utf-8; Boundary="a; b")"), "");
}

TEST(MultipartParser, EnforcesEachLimit) {
  const std::string body = make_part("name=a", "123") + make_part("name=b", "1234") + "--B--";
  EXPECT_EQ(parse_multipart(body, 3, {.max_parts = 2, .max_part_bytes = 4}), "[a|-|123][b|-|1234]");
  EXPECT_EQ(parse_multipart(body, 3, {.max_parts = 1}), "413 the number of multipart parts exceeds max_parts of 1");
  EXPECT_EQ(parse_multipart(body, 3, {.max_part_bytes = 3}), "413 a multipart part exceeds max_part_bytes of 3");
  const std::string filler(9000, ' ');
  EXPECT_THAT(parse_multipart("--B" + filler, 1), ::testing::MatchesRegex("413 .*max_header_bytes of 8192"));
  EXPECT_THAT(parse_multipart(body + filler, 100), ::testing::MatchesRegex("413 .*max_header_bytes of 8192"));
  EXPECT_THAT(parse_multipart(filler + "\r\n" + body, 100), HasSubstr("first 8192 bytes have no boundary"));
}

TEST(MultipartParser, DecodesNamesAsEachClientEncodesThem) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {R"(name="a%22b%0A%41"; filename="ü;%22.txt")", "[a\"b\n%41|ü;\".txt|]"},
      {R"(name="a\"b"; filename="c\"d\"")", R"([a"b|c"d"|])"},
      {R"(name="a\"; filename="C:\dir\b.txt")", R"([a\|b.txt|])"},
      {"name=a; filename=u.txt; filename*=utf-8''%C3%BC.txt", "[a|ü.txt|]"},
  };
  for (const auto& [parameters, expected] : cases) {
    EXPECT_EQ(parse_multipart(make_part(parameters, "") + "--B--", 100), expected);
  }
}

TEST(MultipartParser, ReducesFilenameToOneVisibleSegment) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"../../a.txt", "a.txt"},
      {"..", "_."},
      {".env", "_env"},
      {"a/", "_"},
      {std::string{"a\0b\r\n\x7f", 6}, "a_b___"},
      {std::string{"a\xe2\x80"} + "\xaez", "a_z"},
      {"a\xff", "a\uFFFD"},
      {repeat_string("é", 200), repeat_string("é", 127)},
  };
  for (const auto& [filename, expected] : cases) EXPECT_EQ(http::sanitize_filename(filename), expected);
}

/// The parameter is the path of a coroutine or blocking route that saves each file, and responds with the field
/// "title".
class MultipartUpload : public ::testing::TestWithParam<std::string> {
 protected:
  MultipartUpload() {
    const std::filesystem::path output_directory = directory / "";

    app.post("/photos", [output_directory](lc::request& request, lc::upload body) -> lc::task<lc::response> {
      const lc::multipart form{request, body};
      std::string title;
      while (const auto part = co_await form.next_part()) {
        if (part->name == "title") title = co_await form.read_text();
        if (part->has_file()) co_await form.save(output_directory / *part->filename);
      }
      co_return lc::text(title);
    });

    app.post("/blocking", blocking([output_directory](request& incoming, const blocking_upload& body) {
               const blocking_multipart form{incoming, body};
               std::string title;
               while (const auto part = form.next_part()) {
                 if (part->name == "title") title = form.read_text();
                 if (part->has_file()) form.save(output_directory / *part->filename);
               }
               return text(title);
             }));
    app.start();
  }

  [[nodiscard]] std::ptrdiff_t count_files() const {
    return std::distance(std::filesystem::directory_iterator{directory / ""}, {});
  }

  temporary_directory directory;
  test_service app;
};
INSTANTIATE_TEST_SUITE_P(HandlerKinds, MultipartUpload, ::testing::Values("/photos", "/blocking"), get_route_test_name);

TEST_P(MultipartUpload, SavesFileWhileItArrivesAndFinishesDuringDrain) {
  const std::string content = repeat_string("0123456789abcdefghijklmnopqrstuvwxyz\r\n--", 20'000);
  const std::string body = make_part("name=skipped", content) + make_part("name=f; filename=../a.bin", content) +
                           make_part("name=g; filename=\"\"", "") + make_part("name=title", "Holiday") + "--B--\r\n";
  const std::string request_bytes = make_post(GetParam(), body, multipart_type_line);
  const std::size_t first_size = request_bytes.size() - 1000;
  client connection = app.connect();
  connection.send(request_bytes.substr(0, first_size));
  wait_until([&] { return count_files() == 1; });
  EXPECT_FALSE(std::filesystem::exists(directory / "a.bin"));
  app.request_stop();
  EXPECT_EQ(connection.send_request(request_bytes.substr(first_size)).body, "Holiday");
  EXPECT_TRUE(read_file(directory / "a.bin") == content);
  EXPECT_EQ(count_files(), 1);
}

TEST_P(MultipartUpload, RejectsBadBodiesAndLeavesNoPartialFile) {
  const auto send_body = [&](const std::string& body, const std::string& extra_headers = "") {
    return app.send_request(make_post(GetParam(), body, multipart_type_line + extra_headers)).status;
  };
  EXPECT_EQ(send_body(make_part("name=f; filename=a", "no closing boundary")), 400);
  EXPECT_EQ(count_files(), 0);
  EXPECT_EQ(send_body(make_part("name=title", std::string((1U << 20U) + 1, 'x')) + "--B--"), 413);
  EXPECT_EQ(send_body("--B--", "Content-Encoding: gzip\r\n"), 415);
  EXPECT_EQ(app.send_request(make_post(GetParam(), "a=1")).status, 415);
}

}  // namespace
}  // namespace lastcall::testing
