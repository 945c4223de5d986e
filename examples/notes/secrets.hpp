#pragma once

// Settings that hold secrets, which no message may quote.

#include <libpq-fe.h>

#include <memory>
#include <string>
#include <string_view>

#include <openssl/crypto.h>

#include <lastcall/core/from_text.hpp>

/// Returns `text` without the whitespace or quotes that a secret's file or an environment file leaves around it.
inline std::string trim_secret(std::string text) {
  text.erase(text.find_last_not_of(" \t\r\n") + 1).erase(0, text.find_first_not_of(" \t\r\n"));
  const bool quoted = text.size() > 1 && text.front() == text.back() && (text.front() == '"' || text.front() == '\'');
  return quoted ? text.substr(1, text.size() - 2) : text;
}

/// Returns false if libpq's errors for `url` could leak a password. They quote a URL that cannot be parsed, and also
/// the host, port, user and database, into which a password spills if it has a bare `@` or `/`.
inline bool is_valid_url(const std::string& url) {
  const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> options{PQconninfoParse(url.c_str(), nullptr),
                                                                             PQconninfoFree};
  for (const auto* option = options.get(); option != nullptr && option->keyword != nullptr; ++option) {
    const std::string_view name = option->keyword;
    const std::string_view value = option->val != nullptr ? option->val : "";
    if (name == "port" && value.find_first_not_of("0123456789,") != std::string_view::npos) return false;
    if ((name == "host" || name == "dbname") && value.contains('@')) return false;
    if (!name.ends_with("password") && value.contains("password=")) return false;
  }
  return options != nullptr;
}

/// Returns true if the `Authorization` value `header` carries `token`. Its timing reveals only the length of `token`.
inline bool has_bearer_token(std::string_view header, std::string_view token) {
  constexpr std::string_view scheme = "Bearer ";
  return header.size() == scheme.size() + token.size() &&
         lastcall::equal_ignoring_case(header.substr(0, scheme.size()), scheme) &&
         CRYPTO_memcmp(header.substr(scheme.size()).data(), token.data(), token.size()) == 0;
}
