#include <algorithm>
#include <format>
#include <mutex>
#include <stdexcept>
#include <thread>
#include <utility>

#include <lastcall/service/test_server.hpp>

#include "client/blocking_request.hpp"
#include "service/runtime.hpp"

namespace lastcall {
namespace {

constexpr std::chrono::seconds test_server_timeout{30};

}  // namespace

struct test_server::captured_log {
  static lastcall::settings make_settings(lastcall::settings fields, std::shared_ptr<captured_log> capture) {
    if (fields.port == lastcall::settings{}.port) fields.port = 0;
    fields.threads = fields.threads.value_or(1);
    fields.log = [owned = std::move(capture), user_sink = std::move(fields.log)](log_record record) {
      if (user_sink) user_sink(record);
      const std::scoped_lock lock{owned->mutex};
      owned->records.push_back(std::move(record));
    };
    return fields;
  }

  std::mutex mutex;
  std::vector<log_record> records;
};

test_server::test_server(lastcall::settings fields)
    : test_server{std::move(fields), std::make_shared<captured_log>()} {}

test_server::test_server(lastcall::settings fields, std::shared_ptr<captured_log> log)
    : service{"test", captured_log::make_settings(std::move(fields), log)}, log_{std::move(log)} {}

response test_server::call(std::string_view method, std::string_view target, std::string_view body,
                           const header_map& headers) const {
  return send(method, target, body, headers).get();
}

std::future<response> test_server::send(std::string_view method, std::string_view target, std::string_view body,
                                        const header_map& headers) const {
  if (!get_runtime().is_launched()) throw std::logic_error{"call start() before the first request"};
  if (!settings().tls.certificate.empty())
    throw std::logic_error{"test_server cannot send requests when settings.tls is set"};
  http_client::blocking_request pending{{.method = std::string{method},
                                         .target = std::string{target},
                                         .headers = {headers.begin(), headers.end()},
                                         .body = std::string{body}},
                                        {.address = os::address::parse(settings().host.value(), port()).value(),
                                         .deadline = clock::now() + test_server_timeout,
                                         .waits_for_close = true}};
  // Another thread reads the response, because a drain waits until a large response has been read.
  return std::async(std::launch::async, [sent = std::move(pending)] mutable {
    http_client::blocking_request closed_on_return = std::move(sent);
    return closed_on_return.receive_response().message;
  });
}

void test_server::wait_until_running(std::string_view name) {
  // The loops count their requests with no lock, so there is no event to wait for.
  for (const time_point deadline = clock::now() + test_server_timeout;;) {
    const std::vector<work_item> running = get_runtime().get_lifecycle().get_work_tracker()->get_summary().running;
    if (std::ranges::contains(running, name, &work_item::name)) return;
    if (clock::now() >= deadline) {
      throw std::runtime_error{
          std::format("{} did not run within {}; running: {}", name, test_server_timeout, to_text(running))};
    }
    std::this_thread::sleep_for(std::chrono::milliseconds{1});
  }
}

void test_server::request_interrupt() {
  get_runtime().get_lifecycle().request_stop({.cause = "SIGINT", .lame_duck = false});
}

report test_server::stop() {
  request_stop();
  return wait();
}

std::vector<log_record> test_server::logged() {
  get_runtime().get_log_writer().flush(clock::now() + test_server_timeout);
  const std::scoped_lock lock{log_->mutex};
  return log_->records;
}

}  // namespace lastcall
