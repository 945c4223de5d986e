#pragma once

// One connection to PostgreSQL, through libpq's asynchronous calls. Nothing here blocks an event loop.

#include <libpq-fe.h>

#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include <boost/asio/posix/stream_descriptor.hpp>

#include <lastcall/core/from_text.hpp>
#include <lastcall/server/task.hpp>

namespace lc = lastcall;

namespace postgres {

/// Thrown when no connection can be opened, so no statement was run.
struct unreachable : std::runtime_error {
  using runtime_error::runtime_error;
};

/// Thrown when a parameter contains a NUL or is not UTF-8.
struct invalid_text : std::runtime_error {
  invalid_text() : runtime_error{"text must be UTF-8 with no NUL"} {}
};

/// SQL text. Only a string literal converts to this, so text from a client can only ever be a parameter.
struct statement {
  consteval statement(const char* literal) : sql{literal} {}
  const char* sql;
};

class rows {
 public:
  explicit rows(PGresult* owned = nullptr) : result_{owned, PQclear} {}

  [[nodiscard]] int size() const { return PQntuples(result_.get()); }

  /// Returns the value at `row` and `column`, or nullopt for NULL.
  template <class T>
  [[nodiscard]] std::optional<T> at(int row, int column) const {
    if (PQgetisnull(result_.get(), row, column) != 0) return std::nullopt;
    auto value = lc::from_text<T>::parse(PQgetvalue(result_.get(), row, column));
    if (!value) throw std::runtime_error{"a column is not " + lc::from_text<T>::expected()};
    return value;
  }

  /// Throws if the statement failed.
  void check() const;

 private:
  std::unique_ptr<PGresult, decltype(&PQclear)> result_;
};

class connection {
 public:
  explicit connection(const lc::asio::any_io_executor& loop) : socket_{loop} {}

  /// Connects to `url`. Throws `unreachable` on failure.
  lc::task<> open(const std::string& url);

  /// Runs `query`. With `parameters`, it is prepared at its first use, except through a pooler. Without them, it may
  /// hold several statements, and the rows of the last are returned.
  /// Cancelling the coroutine also cancels the statement on the server.
  lc::task<rows> run(statement query, std::vector<std::string> parameters = {});

  /// Returns false inside a transaction, and after a cancellation or an I/O error.
  [[nodiscard]] bool is_reusable() const {
    return is_synchronized_ && PQtransactionStatus(handle_.get()) == PQTRANS_IDLE;
  }
  /// Returns true if an idle connection has input, which the server sends only before it closes the connection.
  [[nodiscard]] bool is_closed_by_server() const;

 private:
  lc::task<> run_handshake(const std::string& url);
  lc::task<> configure_session();
  lc::task<rows> execute(std::function<int()> send);
  lc::task<> flush();
  lc::task<> cancel();
  void watch_socket();
  void check_success(bool success) const;

  std::unique_ptr<PGconn, decltype(&PQfinish)> handle_{nullptr, PQfinish};
  lc::asio::posix::stream_descriptor socket_;
  std::vector<const char*> prepared_;   ///< A statement's name is its index.
  bool has_dedicated_session_ = false;  ///< False through a pooler.
  bool is_synchronized_ = false;        ///< No statement or cancel request is in progress.
};

}  // namespace postgres
