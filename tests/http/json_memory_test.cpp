// Measures resident memory, so the sanitizers' allocators, which delay the reuse of freed blocks, are excluded.

#include <malloc.h>

#include <cstddef>
#include <format>
#include <fstream>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include <gtest/gtest.h>

#include <lastcall/http/json_read.hpp>

namespace lastcall {
namespace {

constexpr std::size_t json_body_size = 1UZ << 20U;

struct titled_note {
  std::optional<std::string> title;
};

class JsonMemory : public testing::Test {  // NOLINT(readability-identifier-naming): it names the test suite.
 protected:
  void SetUp() override {
    const auto probe = from_json<std::string>('"' + repeat_text("a") + '"');
    const auto heap = ::mallinfo2();
    if (heap.uordblks + heap.hblkhd < probe.size()) GTEST_SKIP() << "malloc is not glibc's";
    ::mallopt(M_MMAP_THRESHOLD, 128 << 10);  // NOLINT(concurrency-mt-unsafe): otherwise it varies with earlier tests.
    if (!reset_peak_memory()) GTEST_SKIP() << "/proc/self/clear_refs is not writable";
  }

  static bool reset_peak_memory() {
    ::malloc_trim(0);
    return (std::ofstream{"/proc/self/clear_refs"} << "5" << std::flush).good();
  }

  static std::size_t read_status_bytes(std::string_view field) {
    std::ifstream status{"/proc/self/status"};
    std::size_t kibibytes = 0;
    for (std::string token; status >> token && token != field;) {
    }
    EXPECT_TRUE(status >> kibibytes) << field;
    return kibibytes << 10U;
  }

  static std::string repeat_text(std::string_view text, std::size_t count = 0) {
    std::string repeated;
    for (count = count != 0 ? count : json_body_size / text.size(); count > 0; --count) repeated += text;
    return repeated;
  }

  /// Expects the peak resident memory to exceed that of the body and the result by at most `max_overhead` bytes.
  template <class T>
  static T parse_within(const std::string& body, std::size_t max_overhead) {
    constexpr std::size_t tolerance = 512UZ << 10U;  // The kernel batches its counts, and code pages load on demand.
    reset_peak_memory();
    T result = from_json<T>(body);
    ::malloc_trim(0);
    EXPECT_LE(read_status_bytes("VmHWM:"), read_status_bytes("VmRSS:") + max_overhead + tolerance)
        << body.substr(0, 30);
    return result;
  }
};

TEST_F(JsonMemory, UsesNoMemoryForIgnoredKeys) {
  for (const std::string& member : {
           std::format(R"("x":[{}0])", repeat_text("0,")),
           std::format(R"("x":"{}")", repeat_text("ab\\n")),
           std::format(R"("{}":0)", repeat_text("ab\\n")),
           std::format(R"("x":"{}")", repeat_text("\\ud800")),
           repeat_text(R"("title":[0],)") + R"("x":0)",
       }) {
    EXPECT_EQ(parse_within<titled_note>("{" + member + R"(,"title":"a"})", 0).title, "a");
  }
}

TEST_F(JsonMemory, UsesAtMostTheBodySizeForLongStringOrKey) {
  const std::string text = repeat_text("ab\\n");
  EXPECT_EQ(parse_within<std::string>('"' + text + '"', json_body_size).size(), json_body_size / 4 * 3);
  using int_map = std::map<std::string, int>;
  EXPECT_EQ(parse_within<int_map>("{\"" + text + "\":1}", json_body_size).begin()->first.size(),
            json_body_size / 4 * 3);
}

TEST_F(JsonMemory, UsesAtMostTheBodySizeWhileContainersGrow) {
  constexpr std::size_t count = 1UZ << 17U;  // One more element makes a doubling container reallocate.
  const std::string strings = "[" + repeat_text(R"("",)", count) + R"(""])";
  EXPECT_EQ(parse_within<std::vector<std::string>>(strings, strings.size()).capacity(), count + 1);
  EXPECT_EQ(parse_within<std::set<std::string>>(strings, 0).size(), 1);
  const auto nested = parse_within<boost::json::value>(R"([[{}],{"a":)" + strings + "}]", strings.size());
  EXPECT_EQ(nested.at(1).at("a").as_array().capacity(), count + 1);

  std::string wide = "{";
  for (std::size_t index = 0; index < count / 4; ++index) wide += std::format(R"("{:x}":0,)", index);
  wide.back() = '}';
  EXPECT_EQ(parse_within<boost::json::object>(wide, wide.size()).size(), count / 4);
}

}  // namespace
}  // namespace lastcall
