// Requests a stop before each step of one HTTP/1 request in turn. Each time, the request must be served, rejected
// before its handler starts, or counted as cut, and the resource must stay open while the handler can use it.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <vector>

#include "server/helpers.hpp"
#include "support/test_service.hpp"

namespace lastcall::testing {
namespace {

enum class stop_mode : std::uint8_t {
  finish,  ///< The drain policy is `finish`, and the client continues after the stop.
  reject,  ///< The drain policy is `reject`, and the client continues after the stop.
  cut,     ///< The cut comes at once, and the client sends nothing more.
};

/// A service and one request to it. The handler uses a resource, and its response exceeds the client's receive buffer.
class stepped_request {
 public:
  /// `path` is one of `handler_paths`.
  stepped_request(const std::string& path, stop_mode mode) : mode_{mode}, app_{make_settings(mode)} {
    add_routes();
    app_.start();
    connection_.emplace(app_.connect(4096));

    const std::string request_bytes =
        "POST " + path + " HTTP/1.1\r\nHost:t\r\nTransfer-Encoding:chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n";
    for (const char byte : request_bytes) steps_.emplace_back([this, byte] { connection_->send({&byte, 1}); });
    steps_.emplace_back([this, has_gate = path != "/plain"] {
      if (has_gate) wait_until([this] { return events_.count("started") > 0 || connection_->has_input(); });
    });
    steps_.emplace_back([this] { handler_gate_.open(); });
    steps_.emplace_back([this] { read_head(); });
    steps_.emplace_back([this] { read_body(); });
  }

  [[nodiscard]] std::size_t get_step_count() const { return steps_.size(); }

  /// Runs the request with a stop before the step `stop_index`, and checks the outcome.
  void run_with_stop_before(std::size_t stop_index) {
    run_steps(0, stop_index);
    app_.synchronize();
    app_.request_stop();
    if (mode_ == stop_mode::cut) {
      read_response_after_cut();
    } else {
      run_steps(stop_index, steps_.size());
    }
    connection_ = std::nullopt;
    check_outcome(stop_index == 0, app_.wait());
  }

 private:
  static settings make_settings(stop_mode mode) {
    const settings overrides{.drain = mode == stop_mode::reject ? drain::reject : drain::finish,
                             .limits = {.idle_grace = 20s}};
    return mode == stop_mode::cut ? with_immediate_cut(overrides) : overrides;
  }

  void add_routes() {
    const auto store = app_.resource("store", [this] { return &events_; }, [](event_log* log) { log->add("closed"); });
    const auto finish_request = [store](const request& incoming) {
      store->add("finished " + incoming.body());
      return bytes(std::string(100'000, 'x'));
    };
    app_.post("/plain", [=](request& incoming) {
      store->add("started");
      return finish_request(incoming);
    });
    app_.post("/coroutine", [=, this](request& incoming) -> task<response> {
      store->add("started");
      co_await handler_gate_.wait_until_open();
      co_return finish_request(incoming);
    });
    app_.post("/blocking", blocking([=, this](request& incoming, const std::stop_token& stop) {
                store->add("started");
                if (!handler_gate_.block_until_open(stop)) throw std::runtime_error{"cancelled"};
                return finish_request(incoming);
              }));
  }

  void run_steps(std::size_t begin_index, std::size_t end_index) {
    for (std::size_t index = begin_index; index < end_index; ++index) steps_[index]();
  }

  void read_head() {
    const http_response head = connection_->read_head();
    status_ = head.status;
    content_length_ = std::stoul(head.get_header("content-length"));
  }

  void read_body() {
    connection_->read_bytes(content_length_);
    has_complete_body_ = true;
  }

  void read_response_after_cut() {
    try {
      if (status_ == 0) read_head();
      if (status_ == 200) (void)app_.wait();  // The client reads a large body only when the server has stopped.
      if (!has_complete_body_) read_body();
    } catch (const connection_closed_error&) {  // NOLINT(bugprone-empty-catch): `check_outcome` expects a loss.
    }
  }

  void check_outcome(bool stopped_before_first_byte, const report& stop_report) const {
    const bool has_started = events_.count("started") == 1;
    const bool is_served = status_ == 200 && has_complete_body_;
    const bool is_rejected = mode_ == stop_mode::reject && stopped_before_first_byte;
    const bool is_unsent = mode_ == stop_mode::cut && stopped_before_first_byte;
    const bool is_lost = !is_served && !is_rejected && !is_unsent;

    EXPECT_EQ(events_.get_lines().back(), "closed");
    EXPECT_THAT(stop_report.stuck, IsEmpty());
    EXPECT_EQ(status_ == 503, !has_started && !is_unsent);
    EXPECT_TRUE(!is_lost || mode_ == stop_mode::cut);
    EXPECT_EQ(stop_report.cut.size(), is_lost ? 1 : 0);
    EXPECT_TRUE(stop_report.cut.empty() || stop_report.cut.front().count == 1);
    EXPECT_EQ(stop_report.exit_code(), is_lost ? 1 : 0);
    constexpr unsigned synchronize_request_count = 2;
    EXPECT_EQ(stop_report.in_total, (work_counts{.finished = synchronize_request_count + (is_served ? 1U : 0U),
                                                 .rejected = is_rejected ? 1U : 0U}));
    if (is_served) {
      EXPECT_THAT(events_.get_lines(), ElementsAre("started", "finished ok", "closed"));
    }
  }

  stop_mode mode_;
  event_log events_;
  gate handler_gate_;
  test_service app_;
  std::optional<client> connection_;
  std::vector<std::function<void()>> steps_;
  int status_ = 0;
  std::size_t content_length_ = 0;
  bool has_complete_body_ = false;
};

/// The parameter is one of `handler_paths`.
class Http1StopSweep : public ::testing::TestWithParam<std::string> {
 protected:
  static void sweep_steps(stop_mode mode) {
    for (std::size_t stop_index = 0, step_count = 0; stop_index <= step_count && !HasFailure(); ++stop_index) {
      SCOPED_TRACE("stop before step " + std::to_string(stop_index));
      stepped_request scenario{GetParam(), mode};
      step_count = scenario.get_step_count();
      scenario.run_with_stop_before(stop_index);
    }
  }
};
INSTANTIATE_TEST_SUITE_P(HandlerKinds, Http1StopSweep, ::testing::Values("/plain", "/coroutine", "/blocking"),
                         get_route_test_name);

TEST_P(Http1StopSweep, ServesRequestUnderFinishPolicy) {
  sweep_steps(stop_mode::finish);
}

TEST_P(Http1StopSweep, RejectsOnlyUnstartedRequestUnderRejectPolicy) {
  sweep_steps(stop_mode::reject);
}

TEST_P(Http1StopSweep, ServesOrCountsRequestAtCut) {
  sweep_steps(stop_mode::cut);
}

}  // namespace
}  // namespace lastcall::testing
