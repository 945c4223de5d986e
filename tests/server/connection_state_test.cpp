#include <chrono>
#include <string>
#include <utility>
#include <vector>

#include <gtest/gtest.h>

#include "io/memory_budget.hpp"
#include "io/tls/tls_record.hpp"
#include "server/connection/close_state.hpp"
#include "server/connection/delivery_tracker.hpp"
#include "server/connection/input_state.hpp"

namespace lastcall {
namespace {

TEST(CloseState, AllowsOnlyDocumentedTransitions) {
  using enum close_stage;
  std::vector<std::pair<close_stage, close_stage>> transitions;
  for (const close_stage from : {open, closing, closing_idle, closed}) {
    for (const close_stage to : {open, closing, closing_idle, closed}) {
      if (is_valid_transition(from, to)) transitions.emplace_back(from, to);
    }
  }
  const decltype(transitions) expected{{open, closing},   {open, closed},          {closing, closing_idle},
                                       {closing, closed}, {closing_idle, closing}, {closing_idle, closed}};
  EXPECT_EQ(transitions, expected);
}

TEST(CloseState, MarksIdleCloseOnlyWhileClosing) {
  close_state closing_state;
  closing_state.mark_idle_close();
  EXPECT_EQ(closing_state.get_stage(), close_stage::open);
  closing_state.begin_close(false);
  closing_state.mark_idle_close();
  closing_state.begin_close(false);
  EXPECT_EQ(closing_state.get_stage(), close_stage::closing_idle);
  closing_state.on_crossing_request_counted();
  EXPECT_EQ(closing_state.get_stage(), close_stage::closing);
  closing_state.mark_closed();
  closing_state.begin_close(false);
  closing_state.mark_idle_close();
  EXPECT_EQ(closing_state.get_stage(), close_stage::closed);
}

TEST(CloseState, RetainsOptionsAndCutStageAcrossLaterCalls) {
  close_state closing_state;
  closing_state.begin_close(true);
  closing_state.begin_close(false);
  EXPECT_TRUE(closing_state.expects_input());
  EXPECT_TRUE(closing_state.is_closing_cleanly());
  closing_state.enable_reset();
  EXPECT_FALSE(closing_state.is_closing_cleanly());

  closing_state.begin_cut();
  EXPECT_TRUE(closing_state.is_cut());
  EXPECT_FALSE(closing_state.is_discarding_output());
  closing_state.begin_discarding_output();
  closing_state.begin_cut();
  EXPECT_TRUE(closing_state.is_discarding_output());
}

TEST(InputState, StaysReadableUntilReadDrainsSocket) {
  input_state input;
  EXPECT_TRUE(input.is_readable());
  input.on_read(read_status::more);
  EXPECT_TRUE(input.is_readable());
  input.on_read(read_status::drained);
  EXPECT_FALSE(input.is_readable());
  input.on_readable();
  EXPECT_TRUE(input.is_readable());
}

TEST(InputState, ReadsToEndAfterHangupWithoutAnotherEvent) {
  input_state input;
  input.on_hangup();
  input.on_read(read_status::drained);
  EXPECT_TRUE(input.is_readable());
  EXPECT_TRUE(input.has_peer_closed());
  EXPECT_FALSE(input.has_ended());
  input.on_read(read_status::ended);
  EXPECT_FALSE(input.is_readable());
  input.on_hangup();
  EXPECT_TRUE(input.has_ended());
  input.retry_read();
  EXPECT_FALSE(input.is_readable());
}

TEST(InputState, SuspendsReadsWhileAwaitingMemoryEvenAfterHangup) {
  input_state input;
  input.on_hangup();
  input.on_read(read_status::deferred);
  EXPECT_TRUE(input.is_awaiting_memory());
  EXPECT_FALSE(input.is_readable());
  input.retry_read();
  EXPECT_TRUE(input.is_readable());
}

TEST(DeliveryTracker, CountsOnlyChangedSampleOrRestartAsProgress) {
  using std::chrono::seconds;
  const time_point start_time{seconds{100}};
  delivery_tracker tracker;
  tracker.add_sample(500, start_time);
  tracker.add_sample(500, start_time + seconds{2});
  EXPECT_FALSE(tracker.is_delivered());
  EXPECT_FALSE(tracker.is_unchanged_for(seconds{3}, start_time + seconds{2}));
  EXPECT_TRUE(tracker.is_unchanged_for(seconds{3}, start_time + seconds{3}));

  tracker.add_sample(0, start_time + seconds{3});
  EXPECT_TRUE(tracker.is_delivered());
  EXPECT_FALSE(tracker.is_unchanged_for(seconds{3}, start_time + seconds{5}));
  tracker.restart(start_time + seconds{5});
  EXPECT_FALSE(tracker.is_unchanged_for(seconds{3}, start_time + seconds{7}));
  EXPECT_TRUE(tracker.is_unchanged_for(seconds{3}, start_time + seconds{8}));
}

TEST(TlsRecordTracker, FindsRecordBoundariesForEveryChunkSize) {
  const auto make_record = [](std::size_t body_size) {
    return std::string{'\x17', '\x03', '\x03', static_cast<char>(body_size / 256), static_cast<char>(body_size % 256)} +
           std::string(body_size, '\x17');
  };
  const std::string ssl2_hello = std::string{'\x80', '\x0A'} + std::string(10, '\x03');
  const std::string bytes = ssl2_hello + make_record(300) + make_record(0) + make_record(1);
  for (std::size_t chunk_size = 1; chunk_size <= bytes.size(); ++chunk_size) {
    tls_record_tracker tracker;
    for (std::size_t offset = 0; offset < bytes.size();) {
      const std::string chunk = bytes.substr(offset, chunk_size);
      tracker.advance(chunk);
      offset += chunk.size();
      const bool is_boundary = offset == 12 || offset == 317 || offset == 322 || offset == 328;
      ASSERT_EQ(tracker.has_partial_record(), !is_boundary) << "offset " << offset << ", chunk_size " << chunk_size;
    }
  }
}

TEST(MemoryThresholds, CountEveryChargeAndOnlyASmallCredit) {
  constexpr std::size_t max_credit = 4096;
  memory_budget budget{4096 * max_credit};
  memory_charge charge{budget};
  for (const std::size_t size : {2000, 0, 1500, 3000, 1'000'000, 999'000, 1024, 0}) {
    charge.set_size(size);
    EXPECT_GE(budget.get_used(), size);
    EXPECT_LE(budget.get_used(), size + max_credit);
  }
  const std::size_t credit = budget.get_used();
  charge.set_size(credit);
  EXPECT_EQ(budget.get_used(), credit);
}

TEST(MemoryThresholds, EvictSoonerAboveHardLimit) {
  memory_budget budget{100'000};
  std::vector<memory_charge> charges;
  charges.reserve(5);
  for (int count = 0; count < 4; ++count) charges.emplace_back(budget, 50'000);
  EXPECT_EQ(budget.get_eviction_policy().min_stall_time, std::chrono::seconds{3});
  EXPECT_EQ(budget.get_eviction_policy().target_bytes, 50'000U);
  charges.emplace_back(budget, 50'000);
  EXPECT_EQ(budget.get_eviction_policy().min_stall_time, std::chrono::milliseconds{250});
  EXPECT_EQ(budget.get_eviction_policy().target_bytes, 150'000U);
}

}  // namespace
}  // namespace lastcall
