#include "client/connection_state.hpp"

#include <gtest/gtest.h>

namespace lastcall::http_client {
namespace {

connection_state make_sending_state() {
  connection_state state;
  state.record_connected();
  state.begin_request();
  return state;
}

TEST(ClientConnectionState, BecomesIdleOnlyAfterCompleteRequestAndBeforeHangup) {
  connection_state state = make_sending_state();
  EXPECT_FALSE(state.can_become_idle());
  state.end_request();
  state.record_input_event(false);
  EXPECT_TRUE(state.can_become_idle());
  state.record_input_event(true);
  EXPECT_FALSE(state.can_become_idle());
}

TEST(ClientConnectionState, StaysReadableAfterShortReadOnlyIfServerHasHungUp) {
  for (const bool is_hangup : {false, true}) {
    connection_state state = make_sending_state();
    state.record_input_event(is_hangup);
    state.record_short_read();
    EXPECT_EQ(state.is_readable(), is_hangup);
  }
}

TEST(ClientConnectionState, FailsCloseDelimitedResponseIfSendConsumedReset) {
  for (const bool has_received_fin : {false, true}) {
    connection_state state = make_sending_state();
    state.record_send_error(has_received_fin);
    state.record_end_of_input(true);
    EXPECT_EQ(state.has_input_ended(), has_received_fin);
    EXPECT_EQ(state.has_input_failed(), !has_received_fin);
  }
}

TEST(ClientConnectionState, SendsFinOnceAndNothingAfterIt) {
  connection_state state = make_sending_state();
  state.begin_shutdown();
  EXPECT_FALSE(state.can_send());
  state.record_fin_sent();
  state.begin_shutdown();
  state.begin_tunnel();
  EXPECT_TRUE(state.has_sent_fin());
}

}  // namespace
}  // namespace lastcall::http_client
