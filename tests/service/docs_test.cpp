#include <csignal>
#include <filesystem>
#include <ranges>

#include "support/process.hpp"
#include "support/test_service.hpp"
#include "support/websocket_client.hpp"

namespace lastcall::testing {
namespace {

std::string remove_whitespace(std::string text) {
  std::erase_if(text, [](char character) { return character == ' ' || character == '\n'; });
  return text;
}

std::string read_source_files(const std::string& directory) {
  std::string contents;
  for (const auto& entry : std::filesystem::recursive_directory_iterator{LASTCALL_SOURCE_DIR + directory}) {
    // The real apps install thousands of other files under tests/.
    const auto extension = entry.path().extension();
    if (extension == ".cpp" || extension == ".hpp" || extension == ".md") contents += read_file(entry.path());
  }
  return contents;
}

TEST(Docs, ShowOnlyCodeSamplesFromCompiledFiles) {
  const std::string code = remove_whitespace(read_source_files("/examples") + read_source_files("/tests"));
  const std::string manual = read_file(LASTCALL_SOURCE_DIR "/README.md") + read_source_files("/docs");
  int sample_count = 0;
  for (const auto chunk : std::views::split(manual, std::string_view{"```cpp\n"}) | std::views::drop(1)) {
    const std::string_view rest{chunk};
    for (const auto paragraph : std::views::split(rest.substr(0, rest.find("```")), std::string_view{"\n\n"})) {
      const std::string sample{std::from_range, paragraph};
      EXPECT_TRUE(code.contains(remove_whitespace(sample))) << sample;
      ++sample_count;
    }
  }
  EXPECT_GT(sample_count, 0);
}

TEST(Docs, DescribeTheGuideServiceCorrectly) {
  process guide{{get_program_path("lastcall-guide")}, {"PORT=0", "API_TOKEN=t"}};
  client connection{guide.wait_until_ready()};
  EXPECT_EQ(connection.send_request("PUT" + make_post("/notes/1", R"({"title":"a"})").substr(4)).status, 204);
  EXPECT_EQ(connection.send_request(make_get("/notes/1?wait=1ms")).body, R"({"title":"a","stars":null})");
  EXPECT_EQ(connection.send_request(make_get("/engine/sum?to=4")).body, "10");
  EXPECT_EQ(connection.send_request(make_get("/private/me")).status, 401);
  EXPECT_EQ(connection.send_request(make_get("/private/me", "Authorization: Bearer t\r\n")).body,
            R"({"name":"owner"})");
  connection.close();
  guide.send_signal(SIGTERM);
  EXPECT_EQ(guide.wait(), 0);
}

TEST(Docs, ShowStreamingSamplesThatRun) {
  process streams{{get_program_path("lastcall-streams")}, {"PORT=0"}};
  client connection{streams.wait_until_ready()};
  EXPECT_EQ(connection.send_request(make_get("/count?to=2")).body, "1\n2\n");
  EXPECT_EQ(connection.send_request(make_post("/words", "a b")).body, "data: a\n\ndata: b\n\n");
  EXPECT_EQ(connection.send_request(make_post("/measure", "four")).body, "4");
  EXPECT_EQ(connection.send_request(make_upgrade("/echo")).status, 101);
  streams.send_signal(SIGTERM);
  EXPECT_EQ(read_websocket_frame(connection).data, "back soon");
  connection.close();
  EXPECT_EQ(streams.wait(), 0);
}

}  // namespace
}  // namespace lastcall::testing
