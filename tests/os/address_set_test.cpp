#include "os/net/address_set.hpp"

#include <string>
#include <tuple>
#include <vector>

#include <gmock/gmock.h>

namespace lastcall::os {
namespace {

TEST(AddressSet, ContainsExactlyTheAddressesOfItsRanges) {
  for (const auto& [item, inside, outside] : std::vector<std::tuple<std::string, const char*, const char*>>{
           {"10.0.0.1", "10.0.0.1", "10.0.0.2"},
           {"172.16.0.0/12", "172.31.255.255", "172.32.0.0"},
           {"10.1.2.3/8", "::ffff:10.9.9.9", "11.1.2.3"},
           {"0.0.0.0/0", "203.0.113.1", "2001:db8::1"},
           {"::/0", "2001:db8::1", "203.0.113.1"},
           {"[2001:db8::]/33", "2001:db8:7fff::1", "2001:db8:8000::"},
           {"::ffff:10.0.0.0/104", "10.1.1.1", "11.1.1.1"},
           {"Loopback", "::1", "::"},
           {"private", "fd12::1", "203.0.113.1"},
           {"unix", "::", "127.0.0.1"},
       }) {
    const address_set ranges = address_set::parse({&item, 1}).value();
    EXPECT_TRUE(ranges.contains(parse_ip_address(inside).value())) << item;
    EXPECT_FALSE(ranges.contains(parse_ip_address(outside).value())) << item;
  }
}

TEST(AddressSet, NamesInvalidItem) {
  for (const std::string item : {"10.0.0.0/33", "::/129", "10.0.0.0/", "10.0.0.0/-1", "10.0.0/8", "010.0.0.1",
                                 "10.0.0.1:80", "fe80::1%eth0", "proxy.example", "*"}) {
    EXPECT_THAT(address_set::parse({&item, 1}).error_or(""), testing::StartsWith('"' + item + "\" is not"));
  }
}

}  // namespace
}  // namespace lastcall::os
