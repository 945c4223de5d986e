// Tests the HTTP/1 and HTTP/2 sessions on a fake host, with no server or socket.

#include <cstddef>
#include <cstdint>
#include <exception>
#include <format>
#include <functional>
#include <future>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <lastcall/core/lifecycle.hpp>
#include <lastcall/core/scheduler.hpp>

#include "server/connection/session_host.hpp"
#include "server/http1/http1_session.hpp"
#include "server/http2/http2_session.hpp"
#include "server/request/dispatcher.hpp"
#include "support/http2_client.hpp"

namespace lastcall::testing::sessions {
namespace {

using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

/// Passes input to a session as a connection does, and collects its output.
class fake_host final : public session_host {
 public:
  explicit fake_host(loop_resources& resources) : session_host{resources} {}

  /// Appends `bytes` to the unconsumed input, runs the session, and returns the output that it produced.
  std::string feed_input(std::string_view bytes) {
    input_ += bytes;
    for (needs_processing_ = true; needs_processing_ && !is_closing();) {
      needs_processing_ = false;
      auto [consumed_bytes, next_session] = session_->receive(input_);
      input_.erase(0, consumed_bytes);
      if (next_session) {
        session_ = std::move(next_session);
        needs_processing_ = true;
      }
    }
    return std::exchange(get_output(), {});
  }
  [[nodiscard]] session& get_session() const { return *session_; }
  void replace_session(std::unique_ptr<session> replacement) { session_ = std::move(replacement); }

  void schedule_processing() override { needs_processing_ = true; }
  void defer_processing() override { needs_processing_ = true; }
  [[nodiscard]] poller::waker get_waker() const noexcept override { return {}; }
  [[nodiscard]] std::size_t get_unread_bytes() const noexcept override { return 0; }
  [[nodiscard]] bool has_input_ended() const noexcept override { return false; }
  [[nodiscard]] bool has_peer_closed() const noexcept override { return false; }
  void queue_output(std::string chunk) override { get_output() += chunk; }
  [[nodiscard]] std::size_t get_undelivered_bytes() const noexcept override { return 0; }
  void request_eviction() override {}
  void abort_out_of_memory() noexcept override { ADD_FAILURE() << "an allocation failed"; }

 protected:
  void on_events(std::uint32_t /*events*/) override {}

 private:
  std::string input_;
  bool needs_processing_ = false;
  std::unique_ptr<session> session_ = std::make_unique<http1_session>(*this);
};

/// Provides routes whose handlers never suspend, so every test is synchronous.
class session_fixture : public ::testing::Test {
 protected:
  session_fixture() {
    const auto describe_request = [this](request& incoming) {
      ++handler_call_count_;
      const bool had_value = incoming.find<int>() != nullptr;
      incoming.set(1);
      return text(std::format("left={} value={} body={}", incoming.client_left(), had_value, incoming.body()));
    };
    add_route("/describe", {.plain = describe_request});
    add_route("/name/{name}", {.plain = [](request& incoming) { return text(incoming.param("name")); }});
    add_route("/large", {.plain = [](request&) { return text(std::string(100'000, 'x')); }});
    table_.seal();
    lifecycle_.start();
    scheduler_->advance();
    loop_.start();
  }

  /// Runs `test_body` on the event loop, with a host whose session is HTTP/1.
  void run_with_host(const std::function<void(fake_host&)>& test_body) {
    std::packaged_task<void()> loop_task{[&] {
      loop_resources resources{context_, loop_, [] {}};
      fake_host host{resources};
      test_body(host);
    }};
    auto result = loop_task.get_future();
    loop_.post(std::move(loop_task));
    result.get();
  }

  /// The scheduler does not advance afterwards, so the drain never ends.
  void begin_stop() { lifecycle_.request_stop(); }
  [[nodiscard]] std::vector<work_item> get_cut_items() const { return lifecycle_.get_work_tracker()->get_cut_items(); }
  [[nodiscard]] int get_handler_call_count() const { return handler_call_count_; }

 private:
  void add_route(std::string_view pattern, detail::handler handler) {
    table_.add_route(table_.get_root_group(), "*", pattern, std::move(handler), {});
  }

  int handler_call_count_ = 0;
  route_table table_{{.max_body_bytes = 1024}};
  std::shared_ptr<manual_scheduler> scheduler_ = std::make_shared<manual_scheduler>();
  lifecycle lifecycle_{{}, {}, scheduler_};
  server_context context_{.lifecycle = lifecycle_, .routes = table_, .limits = {.max_streams = 2}};
  thread_pool pool_{1, 1};
  event_loop loop_{0, pool_,
                   [](const std::exception_ptr& failure) { ADD_FAILURE() << get_exception_message(failure); }};
};

class Http1Session : public session_fixture {};
class Http2Session : public session_fixture {};

TEST_F(Http1Session, RespondsToPipelinedRequestsInOrder) {
  run_with_host([](fake_host& host) {
    const std::string output = host.feed_input(make_get("/name/first") + make_get("/name/second"));
    EXPECT_THAT(output, StartsWith("HTTP/1.1 200 OK\r\n"));
    EXPECT_THAT(output, HasSubstr("\r\n\r\nfirstHTTP/1.1 200 OK\r\n"));
    EXPECT_THAT(output, EndsWith("\r\n\r\nsecond"));
    EXPECT_FALSE(host.is_closing());
    EXPECT_EQ(host.get_resources().get_dispatcher().get_summary().counts.finished, 2U);
  });
}

TEST_F(Http1Session, ReportsWaitStateOfEachPartOfRequest) {
  run_with_host([](fake_host& host) {
    EXPECT_EQ(host.get_session().get_wait_state(), wait_state::idle);
    EXPECT_EQ(host.feed_input("POST /describe HTTP/1.1\r\nHost: a\r\n"), "");
    EXPECT_EQ(host.get_session().get_wait_state(), wait_state::head);
    EXPECT_EQ(host.feed_input("Content-Length: 2\r\nExpect: 100-continue\r\n\r\n"), "HTTP/1.1 100 Continue\r\n\r\n");
    EXPECT_EQ(host.feed_input("a"), "");
    EXPECT_EQ(host.get_session().get_wait_state(), wait_state::body);
    EXPECT_THAT(host.feed_input("b"), EndsWith("body=ab"));
    EXPECT_EQ(host.get_session().get_wait_state(), wait_state::idle);
  });
}

TEST_F(Http1Session, StartsNoRequestWhileOutputIsFull) {
  run_with_host([this](fake_host& host) {
    EXPECT_THAT(host.feed_input(make_get("/large") + make_get("/describe")), EndsWith("xxx"));
    EXPECT_EQ(get_handler_call_count(), 0);
    EXPECT_THAT(host.feed_input(""), EndsWith("body="));
    EXPECT_EQ(get_handler_call_count(), 1);
  });
}

TEST_F(Http1Session, ClosesOnlyAfterLastPipelinedResponseDuringStop) {
  run_with_host([this](fake_host& host) {
    begin_stop();
    const std::string output = host.feed_input(make_get("/name/first") + make_get("/name/second"));
    const std::size_t first_body_offset = output.find("first");
    ASSERT_NE(first_body_offset, std::string::npos);
    EXPECT_THAT(output.substr(0, first_body_offset), Not(HasSubstr("Connection: close")));
    EXPECT_THAT(output.substr(first_body_offset), HasSubstr("Connection: close"));
    EXPECT_THAT(output, EndsWith("second"));
    EXPECT_TRUE(host.is_closing());
  });
}

TEST_F(Http1Session, RespondsWith408WhenBodyTimesOut) {
  run_with_host([this](fake_host& host) {
    host.feed_input("POST /describe HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\n\r\na");
    host.get_session().abort_input(session::input_failure::timeout);
    EXPECT_THAT(host.feed_input(""), StartsWith("HTTP/1.1 408 "));
    EXPECT_TRUE(host.is_closing());
    EXPECT_EQ(get_handler_call_count(), 0);
  });
}

TEST_F(Http1Session, RespondsWith503AndCountsIncompleteRequestAtCut) {
  run_with_host([this](fake_host& host) {
    host.feed_input("POST /describe HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\n\r\na");
    begin_stop();
    host.get_session().abort_input(session::input_failure::cut);
    EXPECT_THAT(host.feed_input(""), StartsWith("HTTP/1.1 503 "));
    EXPECT_THAT(get_cut_items(), ElementsAre(::testing::Field(&work_item::name, "* /describe")));
    EXPECT_EQ(get_handler_call_count(), 0);
  });
}

TEST_F(Http1Session, CarriesNoStateIntoNextRequestOfPooledExchange) {
  run_with_host([](fake_host& host) {
    host.feed_input("POST /describe HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\n\r\na");
    host.get_session().on_peer_closed(false);
    EXPECT_THAT(host.feed_input("b"), EndsWith("left=true value=false body=ab"));

    fake_host other_host{host.get_resources()};
    EXPECT_THAT(other_host.feed_input(make_get("/describe")), EndsWith("left=false value=false body="));
  });
}

struct frame {
  int type = 0;
  int stream_id = 0;
  std::string payload;
  friend bool operator==(const frame&, const frame&) = default;
};

/// Returns the frames of `output` that have `type`.
std::vector<frame> find_frames(std::string_view output, int type) {
  constexpr std::size_t header_size = 9;
  const auto decode_number = [](std::string_view bytes) {
    int number = 0;
    for (const char byte : bytes) number = number * 256 + static_cast<unsigned char>(byte);
    return number;
  };
  std::vector<frame> frames;
  while (output.size() >= header_size) {
    const auto payload_size = static_cast<std::size_t>(decode_number(output.substr(0, 3)));
    if (decode_number(output.substr(3, 1)) == type) {
      frames.push_back(
          {type, decode_number(output.substr(5, 4)), std::string{output.substr(header_size, payload_size)}});
    }
    output.remove_prefix(header_size + payload_size);
  }
  return frames;
}

std::string make_preface() {
  return std::string{http::http2_preface} + make_http2_frame(NGHTTP2_SETTINGS, 0, 0);
}

void start_http2(fake_host& host) {
  host.replace_session(std::make_unique<http2_session>(host));
  host.feed_input(make_preface());
}

frame make_goaway(std::uint32_t last_stream_id) {
  return {NGHTTP2_GOAWAY, 0, encode_big_endian(last_stream_id) + encode_big_endian(NGHTTP2_NO_ERROR)};
}

TEST_F(Http1Session, SwitchesToHttp2AtPrefaceThatArrivesInParts) {
  run_with_host([](fake_host& host) {
    const std::string preface = make_preface();
    EXPECT_EQ(host.feed_input(preface.substr(0, 2)), "");
    EXPECT_EQ(host.feed_input(preface.substr(2, 8)), "");
    const std::string output = host.feed_input(preface.substr(10) + make_headers_frame(1, "GET", "/name/first"));
    EXPECT_THAT(find_frames(output, NGHTTP2_DATA), ElementsAre(frame{NGHTTP2_DATA, 1, "first"}));
  });
}

TEST_F(Http2Session, RespondsToCompleteStreamWhileAnotherAwaitsItsBody) {
  run_with_host([](fake_host& host) {
    start_http2(host);
    std::string output = host.feed_input(make_headers_frame(1, "POST", "/describe", false) +
                                         make_headers_frame(3, "GET", "/name/second"));
    EXPECT_THAT(find_frames(output, NGHTTP2_DATA), ElementsAre(frame{NGHTTP2_DATA, 3, "second"}));
    EXPECT_EQ(host.get_session().get_wait_state(), wait_state::streams);

    output = host.feed_input(make_data_frame(1, "ab"));
    EXPECT_THAT(find_frames(output, NGHTTP2_DATA),
                ElementsAre(frame{NGHTTP2_DATA, 1, "left=false value=false body=ab"}));
    EXPECT_EQ(host.get_session().get_wait_state(), wait_state::idle);
  });
}

TEST_F(Http2Session, DoesNotRunRequestThatIsResetInSameRead) {
  run_with_host([this](fake_host& host) {
    start_http2(host);
    host.feed_input(make_headers_frame(1, "GET", "/describe") + make_reset_frame(1));
    EXPECT_EQ(get_handler_call_count(), 0);
    EXPECT_TRUE(host.get_resources().get_dispatcher().empty());
  });
}

TEST_F(Http2Session, RefusesStreamBeyondMaxStreams) {
  run_with_host([](fake_host& host) {
    start_http2(host);
    std::string input;
    for (const int stream_id : {1, 3, 5}) input += make_headers_frame(stream_id, "POST", "/describe", false);
    EXPECT_THAT(find_frames(host.feed_input(input), NGHTTP2_RST_STREAM),
                ElementsAre(frame{NGHTTP2_RST_STREAM, 5, encode_big_endian(NGHTTP2_REFUSED_STREAM)}));
  });
}

TEST_F(Http2Session, ServesRequestThatCrossesFirstGoaway) {
  run_with_host([](fake_host& host) {
    start_http2(host);
    host.get_session().begin_graceful_close();
    std::string output = host.feed_input("");
    EXPECT_THAT(find_frames(output, NGHTTP2_GOAWAY), ElementsAre(make_goaway(0x7fff'ffff)));
    const std::vector<frame> pings = find_frames(output, NGHTTP2_PING);
    ASSERT_EQ(pings.size(), 1U);
    EXPECT_EQ(host.get_session().get_wait_state(), wait_state::close_reply);
    EXPECT_FALSE(host.is_closing());

    output = host.feed_input(make_headers_frame(1, "GET", "/name/late") +
                             make_http2_frame(NGHTTP2_PING, NGHTTP2_FLAG_ACK, 0, pings.front().payload));
    EXPECT_THAT(find_frames(output, NGHTTP2_DATA), ElementsAre(frame{NGHTTP2_DATA, 1, "late"}));
    EXPECT_THAT(find_frames(output, NGHTTP2_GOAWAY), ElementsAre(make_goaway(1)));
    EXPECT_TRUE(host.is_closing());
  });
}

}  // namespace
}  // namespace lastcall::testing::sessions
