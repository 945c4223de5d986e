#include "os/net/port_reservation.hpp"

#include <fstream>
#include <set>
#include <vector>

#include <gtest/gtest.h>

namespace lastcall::os {
namespace {

TEST(PortReservation, ReturnsUniquePortsAboveEphemeralRange) {
  int first_ephemeral_port = 0;
  int last_ephemeral_port = 0;
  std::ifstream{"/proc/sys/net/ipv4/ip_local_port_range"} >> first_ephemeral_port >> last_ephemeral_port;
  // Without reservations, 400 random ports would almost certainly contain a duplicate.
  const std::vector<port_reservation> reservations(400);
  std::set<int> ports;
  for (const port_reservation& reservation : reservations) ports.insert(reservation.get_address().port());
  EXPECT_EQ(ports.size(), reservations.size());
  EXPECT_TRUE(last_ephemeral_port > 64535 || *ports.begin() > last_ephemeral_port);
  EXPECT_EQ(listener{reservations.front().get_address()}.get_address().port(),
            reservations.front().get_address().port());
}

}  // namespace
}  // namespace lastcall::os
