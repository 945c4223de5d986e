// How a call connects, and when it is sent again.

#include <atomic>
#include <future>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "call_fixture.hpp"
#include "client/connection.hpp"
#include "os/net/socket.hpp"
#include "support/certificates.hpp"

namespace lastcall::testing {
namespace {

std::vector<std::string> resolve_to_loopback(const std::string& /*host*/) {
  return {"127.0.0.1"};
}

TEST(CallConnection, ReportsRefusedConnectionAsNeverRun) {
  const calling_service caller{make_loopback_url(reserve_port()), {.retry_timeout = 20ms}};
  try {
    (void)caller.api.post("/secret?secret");
    ADD_FAILURE() << "the call succeeded";
  } catch (const upstream_error& failure) {
    EXPECT_FALSE(failure.may_have_run());
    EXPECT_THAT(failure.what(), ::testing::AllOf(HasSubstr("Connection refused"), Not(HasSubstr("secret"))));
  }
}

TEST(CallConnection, RetriesUntilTheNameResolvesAndTriesEveryAddress) {
  scripted_server server{"127.0.0.1", reserve_port()};
  const auto resolve = [count = std::make_shared<std::atomic<int>>()](const std::string&) -> std::vector<std::string> {
    if (++*count < 3) throw std::runtime_error{"not yet"};
    return {"127.0.0.2", "127.0.0.1"};
  };
  const calling_service caller{std::format("http://upstream.test:{}", server.get_address().port()),
                               {.retry_timeout = 20s, .resolve = resolve}};
  auto pending = caller.start_call("POST", "/");
  EXPECT_THAT(server.serve_request(make_raw_response(200, "")), HasSubstr("Host: upstream.test:"));
  EXPECT_TRUE(pending.get().ok());
}

TEST(CallConnection, ResolvesLocalhostWithTheSystemResolver) {
  scripted_server server{"127.0.0.1", reserve_port()};
  const calling_service caller{std::format("http://localhost:{}", server.get_address().port())};
  auto pending = caller.start_call("GET", "/");
  server.serve_request(make_raw_response(200, ""));
  EXPECT_TRUE(pending.get().ok());
}

TEST(CallConnection, TimesOutAndStopsWhileTheResolverBlocks) {
  const auto resolver_gate = std::make_shared<gate>();
  const auto resolve = [resolver_gate](const std::string&) {
    resolver_gate->block_until_open();
    return std::vector<std::string>{};
  };
  {
    calling_service caller{"http://upstream.test", {.timeout = 20ms, .resolve = resolve}};
    EXPECT_THROW((void)caller.api.get("/"), timeout_error);
    EXPECT_EQ(caller.app.stop().exit_code(), 0);
  }
  resolver_gate->open();
}

TEST(CallConnection, NeverResendsARequestThatTheServerHasRead) {
  for (const bool resets : {false, true}) {
    scripted_server server;
    const calling_service caller{server.get_url(), {.idle_timeout = 1h}};
    auto pending = caller.start_call("GET", "/first");
    {
      const os::blocking_socket peer = server.accept_connection();
      read_raw_request(peer);
      peer.send(make_raw_response(200, ""));
      pending.wait();
      pending = caller.start_call("GET", "/second");
      read_raw_request(peer);
      if (resets) os::reset_on_close(peer.socket());
    }
    EXPECT_THAT(make_waiter(std::move(pending)), throws_with_text("ended before the response head"));
    EXPECT_FALSE(server.has_queued_connection());
  }
}

TEST(CallConnection, LosesNoCallWhenTheServerClosesIdleConnections) {
  scripted_server server;
  const calling_service caller{server.get_url(), {.idle_timeout = 1h}};
  for (int index = 0; index < 20; ++index) {
    auto pending = caller.start_call("POST", "/");
    server.serve_request(make_raw_response(200, ""));
    EXPECT_TRUE(pending.get().ok());
  }
}

TEST(CallConnection, ProvesThatARequestAfterTheServersFinWasUnread) {
  scripted_server server;
  std::promise<bool> is_unread;
  test_service app;
  app.start();
  app.spawn("call", [&] -> task<> {
    http_client::descriptor_quota quota{1};
    memory_budget budget{SIZE_MAX};
    const auto upstream = std::make_shared<http_client::connection>(*event_loop::get_current(), server.get_address(),
                                                                    quota.try_acquire(), budget);
    co_await upstream->await_connect(never);
    (void)server.accept_connection();
    upstream->begin_request(make_get("/"), false);
    while (!upstream->is_readable()) co_await upstream->await_event();
    std::string body;
    EXPECT_THROW(upstream->receive(body, 100), http::invalid_response);
    is_unread.set_value(upstream->is_request_unread(false));
    upstream->close();  // The connection outlives this coroutine, and so `quota`, while it handles its event.
  });
  EXPECT_TRUE(is_unread.get_future().get());
}

TEST(CallConnection, QueuesCallsAboveMaxConnections) {
  scripted_server server;
  const calling_service caller{server.get_url(), {.idle_timeout = 1h, .max_connections = 1}};
  auto first = caller.start_call("GET", "/first");
  const os::blocking_socket peer = server.accept_connection();
  read_raw_request(peer);
  auto second = caller.start_call("GET", "/second");
  EXPECT_THAT([&] { (void)caller.api.get("/", {.timeout = 20ms}); },
              throws_with_text<timeout_error>("max_connections"));
  peer.send(make_raw_response(200, "1"));
  EXPECT_THAT(read_raw_request(peer), HasSubstr("/second"));
  peer.send(make_raw_response(200, "2"));
  EXPECT_EQ(first.get().body() + second.get().body(), "12");
}

TEST(CallConnection, VerifiesTheServersCertificateAndName) {
  const temporary_directory directory;
  const tls_settings files = make_certificate(directory, "upstream.test");
  test_service upstream{{.tls = files}};
  upstream.add_basic_routes();
  upstream.get("/downgrade", [](request&) { return redirect("http://upstream.test/"); });
  upstream.start();
  const auto make_url = [&](std::string_view host) { return std::format("https://{}:{}", host, upstream.port()); };

  const calling_service caller{"", {.tls = {.ca = files.certificate}, .resolve = resolve_to_loopback}};
  const std::string content(1 << 20, 'x');
  EXPECT_TRUE(caller.api.post(make_url("upstream.test") + "/echo", content).body() == content);
  EXPECT_THAT([&] { (void)caller.api.get(make_url("other.test")); }, throws_with_text("mismatch"));
  EXPECT_THAT([&] { (void)caller.api.get(make_url("127.0.0.1")); }, throws_with_text("IP address mismatch"));
  EXPECT_THAT([&] { (void)caller.api.get(make_url("upstream.test") + "/downgrade"); },
              throws_with_text("from HTTPS to HTTP"));

  const calling_service system_caller{make_url("upstream.test"), {.resolve = resolve_to_loopback}};
  EXPECT_THAT([&] { (void)system_caller.api.get("/"); }, throws_with_text("certificate is invalid"));
}

TEST(CallConnection, PresentsTheClientCertificateOnlyToTheOriginalOrigin) {
  const temporary_directory directory;
  const tls_settings identity = make_certificate(directory, "billing");
  tls_settings files = make_certificate(directory, "upstream.test");
  files.client_ca = identity.certificate;
  files.client_optional = true;
  test_service upstream{{.tls = files}};
  upstream.get("/", [](request& incoming) { return text(std::string{incoming.client_certificate()}); });
  upstream.start();
  const std::string url = std::format("https://upstream.test:{}/", upstream.port());
  scripted_server redirector;

  const calling_service caller{
      "",
      {.tls = {.ca = files.certificate, .certificate = identity.certificate, .key = identity.key},
       .resolve = resolve_to_loopback}};
  EXPECT_EQ(caller.api.get(url).body(), "CN=billing");
  auto pending = caller.start_call("GET", redirector.get_url());
  redirector.serve_request(make_raw_response(302, "", "Location: " + url + "\r\n"));
  EXPECT_EQ(pending.get().body(), "");
}

}  // namespace
}  // namespace lastcall::testing
