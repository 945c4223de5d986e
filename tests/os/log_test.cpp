#include <cmath>
#include <csignal>
#include <future>
#include <latch>
#include <vector>

#include <boost/json/parse.hpp>

#include <lastcall/os/log_writer.hpp>

#include "os/fixtures.hpp"
#include "os/log/log_line.hpp"

namespace lastcall::os {
namespace {

constexpr std::chrono::system_clock::time_point fixed_timestamp{86'400s + 1h + 2min + 3s + 45ms};

log_record make_full_record() {
  return {.level = log_level::warning,
          .message = "stopped",
          .fields = {{"cause", "a b"}, {"count", 3}, {"cut", std::vector<log_fields>{{{"name", "job"}}}}}};
}

/// Returns `record` as a text line without its timestamp, which depends on the time zone.
std::string format_without_timestamp(const log_record& record) {
  return format_log_line(record, log_format::text, fixed_timestamp).substr(13);
}

/// Repeats `flush`, because on a busy machine the consumer can stall for longer than one flush waits.
void flush_fully(log_writer& log) {
  while (!log.flush(never)) std::this_thread::yield();
}

TEST(LogLine, FormatsJson) {
  EXPECT_EQ(format_log_line(make_full_record(), log_format::json, fixed_timestamp),
            R"({"time":"1970-01-02T01:02:03.045Z","level":"warning","message":"stopped",)"
            R"("cause":"a b","count":3,"cut":[{"name":"job"}]})"
            "\n");
}

TEST(LogLine, KeepsDuplicateKeysAndWritesNanAsNullInJson) {
  const log_record record{.fields = {{"time", true}, {"time", 2U}, {"share", std::nan("")}}};
  EXPECT_TRUE(format_log_line(record, log_format::json)
                  .ends_with(R"("time_":true,"time__":2,"share":null})"
                             "\n"));
}

TEST(LogLine, FormatsText) {
  EXPECT_EQ(format_without_timestamp(make_full_record()),
            "warning stopped cause=\"a b\" count=3\n" + std::string(21, ' ') + "cut: name=job\n");
}

TEST(LogLine, EscapesLineBreaksAndControlSequencesInText) {
  EXPECT_EQ(format_without_timestamp({.message = "a\nb", .fields = {{"k\r", "\x1b[2J\xff"}, {"empty", ""}}}),
            R"(info    "a\nb" "k\r"="\u{1b}[2J\x{ff}" empty="")"
            "\n");
}

TEST(LogLine, ProducesOneValidJsonLineForAnyByte) {
  for (int byte = 0; byte < 256; ++byte) {
    const std::string raw = std::string{"é"} + static_cast<char>(byte);
    const std::string repaired = byte < 0x80 ? raw : "é\uFFFD";
    const std::string line =
        format_log_line({.message = raw, .fields = {{raw, std::vector<log_fields>{{{"k", raw}}}}}}, log_format::json);
    EXPECT_EQ(line.find('\n'), line.size() - 1);
    const auto parsed = boost::json::parse(line);
    EXPECT_EQ(std::string_view{parsed.at("message").as_string()}, repaired);
    EXPECT_EQ(std::string_view{parsed.at(repaired).at(0).at("k").as_string()}, repaired);
  }
}

TEST(LogWriter, CountsDroppedRecordsAndKeepsEssentialOnes) {
  std::latch blocked{1};
  std::latch release{1};
  std::vector<log_record> received;
  log_writer log{[&](log_record record) {
    if (received.empty()) blocked.count_down();
    release.wait();
    received.push_back(std::move(record));
  }};
  const log_sink sink = log.sink();
  sink({.message = "first"});
  blocked.wait();
  for (int count = 0; count < 8192 + 25; ++count) sink({.message = "filler"});
  sink({.message = "report", .essential = true});
  release.count_down();
  flush_fully(log);
  ASSERT_EQ(received.size(), 8195U);
  EXPECT_EQ(format_without_timestamp(received[1]),
            "warning log lines were dropped, because the reader is too slow count=25\n");
  EXPECT_EQ(received[8194].message, "report");
}

TEST(LogWriter, LimitsQueuedBytes) {
  std::latch release{1};
  int received = 0;
  log_writer log{[&](const log_record& record) {
    release.wait();
    if (record.message == "large") ++received;
  }};
  for (int count = 0; count < 20; ++count)
    log.sink()({.message = "large", .fields = {{"", std::string(1 << 20, 'x')}}});
  release.count_down();
  flush_fully(log);
  EXPECT_GE(received, 8);
  EXPECT_LE(received, 9);
}

TEST(LogWriter, ContinuesAfterConsumerThrowsAndLetsSinkOutliveIt) {
  int calls = 0;
  log_sink sink;
  {
    log_writer log{[&](const log_record& record) { throw calls += record.message.empty() ? 1 : 0; }};
    sink = log.sink();
    sink({});
    sink({});
    flush_fully(log);
    EXPECT_EQ(log.get_dropped_count(), 2U);
  }
  sink({});
  EXPECT_EQ(calls, 2);
}

TEST_F(LogWriterDeathTest, DoesNotBlockDestructorOnFullPipe) {
  const auto program = [] {
    const test_pipe pipe;
    pipe.fill();
    log_writer{pipe.writer.get()}.sink()({.message = "stuck"});
    ::_exit(0);
  };
  EXPECT_EXIT(program(), testing::ExitedWithCode(0), "");
}

TEST_F(LogWriterDeathTest, DoesNotRaiseSigpipeOnClosedPipe) {
  const auto program = [] {
    (void)std::signal(SIGPIPE, SIG_DFL);
    test_pipe pipe;
    pipe.reader = {};
    log_writer log{pipe.writer.get()};
    log.sink()({.message = "lost"});
    flush_fully(log);
    ::_exit(0);
  };
  EXPECT_EXIT(program(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace lastcall::os
