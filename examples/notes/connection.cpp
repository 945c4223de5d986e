#include "connection.hpp"

#include <fcntl.h>
#include <poll.h>

#include <algorithm>
#include <array>
#include <thread>

#include <openssl/ssl.h>

namespace postgres {
namespace {

using namespace std::chrono_literals;
using descriptor = lc::asio::posix::stream_descriptor;

PGconn* start_connecting(const std::string& url) {
  // The URL overrides what is before it. The TCP options detect a server that has become unreachable.
  const std::array<std::pair<const char*, const char*>, 5> options{{
      {"fallback_application_name", "notes"},
      {"keepalives_idle", "10"},
      {"tcp_user_timeout", "10000"},
      {"dbname", url.c_str()},
      {"client_encoding", "UTF8"},
  }};
  std::array<const char*, options.size() + 1> names{};
  std::array<const char*, options.size() + 1> values{};
  for (std::size_t index = 0; index < options.size(); ++index) std::tie(names[index], values[index]) = options[index];
  PGconn* session = PQconnectStartParams(names.data(), values.data(), 1);
  // By default, notices are written to standard error, which can block.
  PQsetNoticeProcessor(session, [](void*, const char*) {}, nullptr);
  return session;
}

// libpq can stop reading in the middle of a TLS record. The rest is then in OpenSSL, and the socket is not readable.
bool has_buffered_input(PGconn* session) {
  const auto* tls = static_cast<const SSL*>(PQsslStruct(session, "OpenSSL"));
  return tls != nullptr && SSL_pending(tls) > 0;
}

}  // namespace

void rows::check() const {
  const auto status = PQresultStatus(result_.get());
  if (status == PGRES_TUPLES_OK || status == PGRES_COMMAND_OK) return;
  const char* state = PQresultErrorField(result_.get(), PG_DIAG_SQLSTATE);
  if (state != nullptr && std::string_view{state} == "22021") throw invalid_text{};
  // The rest of a server's message can quote whole rows.
  const char* primary = PQresultErrorField(result_.get(), PG_DIAG_MESSAGE_PRIMARY);
  throw std::runtime_error{primary != nullptr ? primary : PQresultErrorMessage(result_.get())};
}

lc::task<> connection::open(const std::string& url) {
  try {
    co_await lc::within(3s, run_handshake(url));  // libpq ignores connect_timeout in this mode.
  } catch (const std::runtime_error& error) {
    throw unreachable{error.what()};
  }
}

// Any of these calls can resolve a host name, read a file or hash the password, so they run off the loop.
lc::task<> connection::run_handshake(const std::string& url) {
  co_await lc::offload([&] { handle_.reset(start_connecting(url)); });
  check_success(PQstatus(handle_.get()) != CONNECTION_BAD);
  for (auto next = PGRES_POLLING_WRITING; next != PGRES_POLLING_OK;) {
    watch_socket();
    co_await socket_.async_wait(next == PGRES_POLLING_READING ? descriptor::wait_read : descriptor::wait_write,
                                lc::asio::use_awaitable);
    next = co_await lc::offload([&] { return PQconnectPoll(handle_.get()); });
    check_success(next != PGRES_POLLING_FAILED);
  }
  watch_socket();
  check_success(PQsetnonblocking(handle_.get(), 1) == 0);
  co_await configure_session();
}

// A pooler such as PgBouncer rejects startup options, and may run each transaction in a different session, so it gets
// no session state. It is recognised by the process id in its cancel key, which is not the backend's.
lc::task<> connection::configure_session() {
  const rows backend = co_await run("select pg_backend_pid()");
  has_dedicated_session_ = backend.at<int>(0, 0) == PQbackendPID(handle_.get());
  if (!has_dedicated_session_) co_return;
  // The server then aborts a statement whose client has disconnected. A value from the URL or the server is kept.
  co_await run(R"(select set_config(name, '1s', false) from pg_settings
                  where name = 'client_connection_check_interval' and source = 'default')");
}

// Watches a duplicate of the descriptor, because libpq can close and replace its own at any call.
void connection::watch_socket() {
  socket_ = descriptor{socket_.get_executor(), ::fcntl(PQsocket(handle_.get()), F_DUPFD_CLOEXEC, 0)};
}

lc::task<rows> connection::run(statement query, std::vector<std::string> parameters) {
  if (parameters.empty()) co_return co_await execute([&] { return PQsendQuery(handle_.get(), query.sql); });

  std::vector<const char*> values;
  for (const std::string& parameter : parameters) {
    if (parameter.contains('\0')) throw invalid_text{};  // libpq would silently truncate it there.
    values.push_back(parameter.c_str());
  }
  const int count = static_cast<int>(values.size());
  if (!has_dedicated_session_) {
    co_return co_await execute([&] {
      return PQsendQueryParams(handle_.get(), query.sql, count, nullptr, values.data(), nullptr, nullptr, 0);
    });
  }
  const auto entry = std::ranges::find(prepared_, query.sql);
  const std::string name = std::to_string(entry - prepared_.begin());
  if (entry == prepared_.end()) {
    co_await execute([&] { return PQsendPrepare(handle_.get(), name.c_str(), query.sql, 0, nullptr); });
    prepared_.push_back(query.sql);
  }
  co_return co_await execute(
      [&] { return PQsendQueryPrepared(handle_.get(), name.c_str(), count, values.data(), nullptr, nullptr, 0); });
}

lc::task<rows> connection::execute(std::function<int()> send) {
  is_synchronized_ = false;
  check_success(send() == 1);
  rows last;
  try {
    if (PQflush(handle_.get()) != 0) co_await flush();
    while (true) {
      while (PQisBusy(handle_.get()) == 1) {
        if (!has_buffered_input(handle_.get()))
          co_await socket_.async_wait(descriptor::wait_read, lc::asio::use_awaitable);
        check_success(PQconsumeInput(handle_.get()) == 1);
      }
      PGresult* next = PQgetResult(handle_.get());
      if (next == nullptr) break;
      last = rows{next};
    }
    is_synchronized_ = true;
  } catch (const boost::system::system_error&) {  // NOLINT(bugprone-empty-catch): a catch block cannot await.
  }
  if (!is_synchronized_) {
    co_await lc::shield(cancel());
    throw std::runtime_error{"the statement was cancelled"};
  }
  last.check();
  co_return last;
}

// The server may be unable to read until the client does, so this also consumes input. A full send buffer is rare
// enough that polling suffices.
lc::task<> connection::flush() {
  while (const int flush_result = PQflush(handle_.get())) {
    check_success(flush_result == 1 && PQconsumeInput(handle_.get()) == 1);
    co_await lc::sleep(1ms);
  }
}

// PQcancel blocks for as long as the server does not respond. A stop would wait for `offload`, so it gets a thread that
// nothing waits for. If the request is lost, the server still ends the statement when it finds the connection closed.
lc::task<> connection::cancel() {
  std::thread{[request = std::shared_ptr<PGcancel>{PQgetCancel(handle_.get()), PQfreeCancel}] {
    std::array<char, 256> error_text{};
    PQcancel(request.get(), error_text.data(), error_text.size());
  }}.detach();
  co_await lc::within(500ms, socket_.async_wait(descriptor::wait_read, lc::asio::use_awaitable));
}

bool connection::is_closed_by_server() const {
  pollfd descriptor_events{.fd = PQsocket(handle_.get()), .events = POLLIN, .revents = 0};
  return ::poll(&descriptor_events, 1, 0) != 0;
}

void connection::check_success(bool success) const {
  if (success) return;
  const std::string_view message = PQerrorMessage(handle_.get());
  throw std::runtime_error{std::string{message.substr(0, message.find('\n'))}};
}

}  // namespace postgres
