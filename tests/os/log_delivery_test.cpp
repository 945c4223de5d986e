// Every record is written or counted, and the stop report reaches a reader that is slow.

#include <sys/resource.h>
#include <sys/socket.h>

#include <csignal>
#include <latch>
#include <ranges>
#include <sstream>
#include <thread>

#include <boost/json/parse.hpp>

#include <lastcall/os/log_writer.hpp>

#include "os/fixtures.hpp"
#include "os/log/log_channel.hpp"

namespace lastcall::os {
namespace {

constexpr std::string_view report_suffix = "\"message\":\"report\"}\n";

/// Returns the number of filler records in `output`, plus the counts of its drop reports.
std::int64_t count_accounted_records(const std::string& output) {
  std::int64_t total = 0;
  for (const auto line : std::views::split(output, '\n')) {
    const std::string_view text{line};
    if (text.ends_with("\"filler\"}")) ++total;
    if (text.contains("were dropped")) total += boost::json::parse(text).at("count").as_int64();
  }
  return total;
}

void log_filler_and_report(const log_writer& log, int filler_count) {
  const log_sink sink = log.sink();
  for (int count = 0; count < filler_count; ++count) sink({.message = "filler"});
  sink({.message = "report", .essential = true});
}

TEST(LogDelivery, BuffersReportAndDropCountInFullPipe) {
  const test_pipe pipe;
  pipe.fill();
  {
    log_writer log{pipe.writer.get()};
    log_filler_and_report(log, 9000);
    ASSERT_TRUE(log.flush(clock::now() + 1min));
    EXPECT_GT(log.get_dropped_count(), 8000U);
  }
  EXPECT_EQ(count_accounted_records(pipe.read_until(report_suffix)), 9000);
}

TEST(LogDelivery, BuffersReportAndDropCountInFullSocket) {
  std::array<int, 2> ends{};
  check_syscall(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "socketpair");
  test_pipe sockets;
  sockets.reader = descriptor{ends[0]};
  sockets.writer = descriptor{ends[1]};
  {
    log_writer log{sockets.writer.get()};
    log_filler_and_report(log, 9000);
    ASSERT_TRUE(log.flush(clock::now() + 1min));
  }
  EXPECT_EQ(count_accounted_records(sockets.read_until(report_suffix)), 9000);
}

TEST(LogDelivery, WritesOrCountsEveryRecordOfConcurrentChannels) {
  const test_pipe pipe;
  pipe.fill();
  {
    log_writer log{pipe.writer.get()};
    std::array channels{log_channel{log.sink()}, log_channel{log.sink()}};
    const auto log_filler = [](log_channel* channel) {
      for (int count = 0; count < 5000; ++count) channel->write({.message = "filler"});
    };
    std::thread other_thread{log_filler, &channels.front()};
    log_filler(&channels.back());
    other_thread.join();
    channels.front().count_allocation_failure();
    log_filler_and_report(log, 0);
    ASSERT_TRUE(log.flush(clock::now() + 1min));
    EXPECT_GT(log.get_dropped_count(), 8000U);
  }
  EXPECT_EQ(count_accounted_records(pipe.read_until(report_suffix)), 10'001);
}

TEST(LogDelivery, WritesChannelRecordsInOrderWithoutFlush) {
  const test_pipe pipe;
  const log_writer log{pipe.writer.get()};
  log_channel channel{log.sink()};
  const std::array<log_field_view, 2> leading_fields{{{"path", "/\"\xFF"}, {"status", 200}}};
  const log_fields fields{{"status", true}};
  channel.write({.message = "first", .leading_fields = leading_fields, .fields = fields});
  log.sink()({.message = "second"});
  channel.write({.message = "report"});
  const std::string output = pipe.read_until(report_suffix);
  EXPECT_THAT(output, testing::HasSubstr("\"first\",\"path\":\"/\\\"\uFFFD\",\"status\":200,\"status_\":true}\n"));
  EXPECT_LT(output.find("first"), output.find("second"));
}

TEST(LogDelivery, CountsLostChannelRecordOfSeveralLinesOnce) {
  log_writer log{-1, log_format::text};
  log_channel channel{log.sink()};
  const log_fields fields{{"cut", std::vector<log_fields>{{{"name", "job"}}}}};
  for (int count = 0; count < 200; ++count) channel.write({.message = "filler", .fields = fields});
  while (!log.flush(never)) std::this_thread::yield();
  EXPECT_EQ(log.get_dropped_count(), 200U);
}

TEST(LogDelivery, DropsQueuedRecordsAndWaitsForStalledSinkToAcceptReport) {
  std::latch blocked{1};
  std::latch release{1};
  std::vector<std::string> messages;
  log_writer log{[&](const log_record& record) {
    if (messages.empty()) blocked.count_down();
    release.wait();
    messages.push_back(record.message);
  }};
  log_filler_and_report(log, 100);
  blocked.wait();
  const std::jthread releaser{[&] {
    while (log.get_dropped_count() == 0) std::this_thread::yield();
    release.count_down();
  }};
  ASSERT_TRUE(log.flush(clock::now() + 1min));
  EXPECT_EQ(log.get_dropped_count(), 99U);
  EXPECT_THAT(messages, testing::ElementsAre("filler", testing::HasSubstr("too slow"), "report"));
}

TEST_F(LogDeliveryDeathTest, CountsRecordsLostToClosedPipe) {
  const auto program = [] {
    test_pipe pipe;
    pipe.reader = {};
    log_writer log{pipe.writer.get()};
    log_filler_and_report(log, 6);
    log.flush(clock::now() + 1min);
    ::_exit(static_cast<int>(log.get_dropped_count()));
  };
  EXPECT_EXIT(program(), testing::ExitedWithCode(7), "");
}

TEST(LogDelivery, ReportsRecordsLostToFileSizeLimitAfterWritesResume) {
  const temporary_directory directory;
  const std::filesystem::path path = directory.path / "log";
  const descriptor file{::open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600)};
  log_writer log{file.get()};
  rlimit original{};
  ::getrlimit(RLIMIT_FSIZE, &original);
  const rlimit limited{.rlim_cur = 100, .rlim_max = original.rlim_max};  // It ends inside the second line.
  ::setrlimit(RLIMIT_FSIZE, &limited);
  for (int count = 0; count < 50; ++count) log.sink()({.message = "filler"});
  while (!log.flush(never)) std::this_thread::yield();
  ::setrlimit(RLIMIT_FSIZE, &original);
  log_filler_and_report(log, 1);
  ASSERT_TRUE(log.flush(clock::now() + 1min));

  const std::string output = (std::ostringstream{} << std::ifstream{path}.rdbuf()).str();
  EXPECT_THAT(output, testing::HasSubstr(R"("count":49,"error":"File too large")"));
  EXPECT_EQ(count_accounted_records(output), 51);
}

}  // namespace
}  // namespace lastcall::os
