#pragma once

#include <cstdint>
#include <deque>
#include <random>

#include <boost/asio/io_context.hpp>

#include "drill/options.hpp"
#include "drill/record.hpp"
#include "os/net/address.hpp"

namespace lastcall::drill {

enum class load_state : std::uint8_t {
  running,   ///< Load clients start a new request after each think time.
  stopping,  ///< Pending requests continue, and no client starts another.
};

/// The state that the clients of one run share.
struct simulated_network {
  boost::asio::io_context& io;
  os::address service_address;
  duration round_trip_time{};
  load_state load = load_state::running;
  std::deque<request_record> requests;  ///< A deque, because clients keep pointers to their records.
  int client_count = 0;
  std::minstd_rand random_engine{std::random_device{}()};

  /// Returns the index of a new client.
  int add_client() noexcept { return client_count++; }
  /// Records a pending request that starts at the current time.
  request_record& add_request(int client_index) { return requests.emplace_back(client_index, clock::now()); }
  /// Returns a uniformly distributed duration from `range`.
  duration draw_duration(duration_range range) {
    return duration{std::uniform_int_distribution{range.min.count(), range.max.count()}(random_engine)};
  }
};

}  // namespace lastcall::drill
