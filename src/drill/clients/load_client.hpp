#pragma once

#include <cstdint>

#include "drill/clients/http1_client.hpp"
#include "io/timer.hpp"

namespace lastcall::drill {

/// What a `load_client` does after the service has refused a connection.
enum class refused_policy : std::uint8_t { stop_sending, keep_sending };

/// Repeats one request, with a random pause from `think_time` before each, until the load stops.
class load_client final : public http1_client {
 public:
  load_client(simulated_network& network, const request_message& request, duration_range think_time,
              refused_policy policy)
      : http1_client{network, request}, think_time_{think_time}, refused_policy_{policy} {
    // A random start keeps clients with a fixed think time from sending in lockstep.
    schedule_request({.max = think_time.max});
  }

 private:
  void handle_request_end() override {
    if (refused_policy_ == refused_policy::keep_sending || !get_request().was_refused()) schedule_request(think_time_);
  }

  void schedule_request(duration_range pause) {
    think_timer_.set(network_.io, clock::now() + network_.draw_duration(pause), [this] {
      if (network_.load == load_state::running) send_request();
    });
  }

  duration_range think_time_;
  refused_policy refused_policy_;
  timer think_timer_;
};

}  // namespace lastcall::drill
