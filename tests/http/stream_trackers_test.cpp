#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "http/sse/event_stream_tracker.hpp"
#include "http/websocket/frame_tracker.hpp"

namespace lastcall {
namespace {

TEST(FrameTracker, FindsFrameBoundariesAtAnySplit) {
  using namespace std::string_literals;
  const std::vector<std::string> frames{"\x81\x00"s, "\x82\x7e\x01\x00"s + std::string(256, '\x88'),
                                        "\x82\x7f\0\0\0\0\0\1\0\0"s + std::string(65536, 'a'), "\x88\x02\x03\xe8"s};
  for (const std::size_t step : {1, 3, 100'000}) {
    http::frame_tracker tracker;
    for (std::string_view remaining : frames) {
      ASSERT_FALSE(tracker.has_close_frame());
      while (!remaining.empty()) {
        remaining.remove_prefix(tracker.consume_frame(remaining.substr(0, step)));
        ASSERT_EQ(tracker.is_between_frames(), remaining.empty());
      }
    }
    EXPECT_TRUE(tracker.has_close_frame());
  }
}

TEST(FrameTracker, EndsAMaskedMessageAtItsLastFragment) {
  http::frame_tracker tracker;
  EXPECT_EQ(tracker.consume_frame("\x01\x81****x rest"), 7);
  EXPECT_TRUE(tracker.is_between_frames());
  EXPECT_FALSE(tracker.is_between_messages());
  EXPECT_EQ(tracker.consume_frame("\x89\x80****"), 6);
  EXPECT_FALSE(tracker.is_data_frame());
  EXPECT_FALSE(tracker.is_between_messages());
  EXPECT_EQ(tracker.consume_frame("\x80\x81****y"), 7);
  EXPECT_TRUE(tracker.is_data_frame());
  EXPECT_TRUE(tracker.is_between_messages());
}

TEST(EventStreamTracker, FindsTheLastEventBoundaryWithAnyLineEnd) {
  for (const std::string complete :
       {"", "data: 1\n\n", "data: 1\r\n\r\n", "data: 1\r\r", "data: 1\n\ndata: 2\n\r\n", "data: 1\n\n: comment\n"}) {
    for (const std::string remaining : {"", "da", "data: 3\n", "data: 3\r\n", "data: 3\n: comment\n", ": comm"}) {
      EXPECT_EQ(http::event_stream_tracker{}.consume(complete + remaining), complete.size()) << complete << remaining;
      http::event_stream_tracker bytewise;
      for (const char byte : complete + remaining) bytewise.consume({&byte, 1});
      EXPECT_EQ(bytewise.is_between_events(), remaining.empty()) << complete << remaining;
    }
  }
}

TEST(EventStreamTracker, CountsOnlyTheIdFieldOfACompleteEvent) {
  const auto has_id = [](std::string_view stream) {
    http::event_stream_tracker tracker;
    tracker.consume(stream);
    return tracker.has_id();
  };
  EXPECT_TRUE(has_id("id: 1\n\n"));
  EXPECT_TRUE(has_id("data: a\r\nid:1\r\n\r\ndata"));
  EXPECT_FALSE(has_id("id: 1\ndata: a\n"));
  EXPECT_FALSE(has_id("data: id: 1\n\n: id: 1\n\nidentity: 1\n\n"));
}

}  // namespace
}  // namespace lastcall
