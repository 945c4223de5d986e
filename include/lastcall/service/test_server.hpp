#pragma once

#include <future>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <lastcall/service/service.hpp>

namespace lastcall {

/// A service for tests, independent of any test framework. Add routes as to any service, `start` it, send it requests
/// over a real socket, and `stop` it. Unless `fields` specifies otherwise, it has a free loopback port and one event
/// loop. It reads no environment variable, handles no signal, and captures its log. A call that waits for more than 30
/// s throws `std::runtime_error`.
class test_server : public service {
 public:
  using header_map = std::map<std::string, std::string>;

  explicit test_server(lastcall::settings fields = {});

  /// Sends one HTTP/1.1 request on a new connection and returns the complete response. Throws `std::runtime_error` if
  /// the connection is refused or the response is truncated, `std::invalid_argument` if `method`, `target` or `headers`
  /// is malformed, and `std::logic_error` before `start` or if TLS is configured.
  response call(std::string_view method, std::string_view target, std::string_view body = {},
                const header_map& headers = {}) const;
  /// Like `call`, but returns as soon as the request has been sent.
  [[nodiscard]] std::future<response> send(std::string_view method, std::string_view target, std::string_view body = {},
                                           const header_map& headers = {}) const;

  /// Blocks until the work called `name` is running: a route such as "GET /notes/{id}", or a task.
  void wait_until_running(std::string_view name);
  /// Begins a stop as SIGINT does, with no lame duck and no wait for idle connections. Never blocks.
  void request_interrupt();
  /// Requests a stop, waits for it to end, and returns its report.
  report stop();
  /// Flushes the log and returns every record so far.
  [[nodiscard]] std::vector<log_record> logged();

 private:
  struct captured_log;
  test_server(lastcall::settings fields, std::shared_ptr<captured_log> log);

  std::shared_ptr<captured_log> log_;
};

}  // namespace lastcall
