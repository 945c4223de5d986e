#include "os/net/listen_diagnosis.hpp"

#include <array>
#include <string_view>
#include <vector>

#include <gmock/gmock.h>

#include "os/net/listener.hpp"
#include "os/process/placeholders.hpp"

namespace lastcall::os {
namespace {

using testing::HasSubstr;

listening_socket make_listening_socket(std::string_view host, std::uint16_t port) {
  return {.local_address = address::parse(host, port).value()};
}

std::optional<listen_mismatch> diagnose_port_4000(const std::vector<listening_socket>& sockets) {
  return diagnose_listen_address(address::parse("127.0.0.1", 4000).value(), sockets);
}

TEST(ListenDiagnosis, ReportsNothingWithoutSocketsOrWithAReachableOne) {
  EXPECT_FALSE(diagnose_port_4000({}));
  for (const char* host : {"127.0.0.1", "0.0.0.0", "::", "::ffff:127.0.0.1"}) {
    EXPECT_FALSE(diagnose_port_4000({make_listening_socket("::1", 4000), make_listening_socket(host, 4000)})) << host;
  }
}

TEST(ListenDiagnosis, ReportsAnotherPort) {
  const listen_mismatch mismatch = diagnose_port_4000({make_listening_socket("0.0.0.0", 3000)}).value();
  EXPECT_EQ(mismatch.kind, listen_mismatch_kind::other_port);
  EXPECT_EQ(mismatch.actual.to_text(), "0.0.0.0:3000");
  EXPECT_THAT(mismatch.remedy, HasSubstr("{port}"));
}

TEST(ListenDiagnosis, PrefersTheExpectedPortOnAnotherHost) {
  const listen_mismatch mismatch =
      diagnose_port_4000({make_listening_socket("127.0.0.1", 9229), make_listening_socket("127.0.0.9", 4000)}).value();
  EXPECT_EQ(mismatch.kind, listen_mismatch_kind::other_host);
  EXPECT_EQ(mismatch.actual.to_text(), "127.0.0.9:4000");
  EXPECT_THAT(mismatch.remedy, HasSubstr("HOSTNAME=127.0.0.1"));
  EXPECT_THAT(diagnose_port_4000({make_listening_socket("::1", 4000)}).value().remedy, HasSubstr("localhost"));
}

TEST(ProcessTable, ListsThisProcessAndItsListener) {
  const listener own_listener{address::parse("127.0.0.1", 0).value()};
  const auto is_this_process = testing::Field(&process_entry::id, ::getpid());
  EXPECT_THAT(list_descendants(::getppid()), testing::Contains(is_this_process));
  EXPECT_THAT(list_descendants(), testing::Not(testing::Contains(is_this_process)));
  EXPECT_THAT(list_process_group(::getpgrp()), testing::Contains(is_this_process));
  EXPECT_THAT(list_group_with_descendants(::getpgid(::getppid())), testing::Contains(is_this_process).Times(1));

  const auto sockets = list_listening_sockets(std::array{process_entry{.id = ::getpid()}});
  EXPECT_THAT(sockets, testing::Contains(testing::Truly([&](const listening_socket& entry) {
                return entry.local_address.to_text() == own_listener.get_address().to_text();
              })));
}

TEST(Placeholders, ReplacesEveryOccurrenceAndKeepsOtherBraces) {
  const std::vector<std::string> arguments{"{host}:{port}", "{port}{port}", "", "{{port}}", "{PORT} {}"};
  EXPECT_THAT(expand_placeholders(arguments, address::parse("127.0.0.1", 81).value()),
              testing::ElementsAre("127.0.0.1:81", "8181", "", "{81}", "{PORT} {}"));
  EXPECT_TRUE(has_placeholders(arguments));
  EXPECT_FALSE(has_placeholders(std::span{arguments}.last(1)));
}

}  // namespace
}  // namespace lastcall::os
