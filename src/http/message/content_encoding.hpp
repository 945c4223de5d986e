#pragma once

#include <span>
#include <string_view>

#include <lastcall/http/error.hpp>
#include <lastcall/http/header_list.hpp>

#include "http/message/field_lists.hpp"

namespace lastcall::http {

/// Throws an `http_error` with status 415 if `headers` declare that the request body is encoded.
inline void require_unencoded_body(std::span<const header_field> headers) {
  const auto is_encoding = [](std::string_view coding) {
    return !coding.empty() && !equal_ignoring_case(coding, "identity");
  };
  if (has_matching_item(headers, "Content-Encoding", is_encoding)) {
    throw http_error{415, "the request body must not have a Content-Encoding"};
  }
}

}  // namespace lastcall::http
