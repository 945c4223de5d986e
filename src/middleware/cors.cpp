#include <algorithm>
#include <format>
#include <memory>
#include <optional>
#include <ranges>
#include <stdexcept>
#include <string_view>

#include <lastcall/middleware/cors.hpp>

#include "http/message/field_lists.hpp"
#include "http/message/origin.hpp"
#include "http/message/syntax.hpp"
#include "middleware/origin_pattern.hpp"

namespace lastcall {
namespace {

/// Returns the non-empty items of the comma-separated `lists`.
std::vector<std::string_view> split_cors_lists(const std::vector<std::string>& lists) {
  std::vector<std::string_view> items;
  for (const std::string& list : lists) {
    for (const auto characters : std::views::split(list, ',')) {
      const std::string_view item = http::trim_whitespace(std::string_view{characters});
      if (!item.empty()) items.push_back(item);
    }
  }
  return items;
}

/// Returns the items of `lists` as one header value. Throws `std::invalid_argument` unless each is a token.
std::string join_cors_tokens(const std::vector<std::string>& lists, std::string_view option_name) {
  std::string joined;
  for (const std::string_view item : split_cors_lists(lists)) {
    if (!http::is_token(item)) throw std::invalid_argument{std::format("{:?} in {} is not a token", item, option_name)};
    joined.append(joined.empty() ? "" : ", ").append(item);
  }
  return joined;
}

bool is_in_allow_list(std::string_view allow_list, std::string_view item) {
  return allow_list.empty() || http::list_contains(allow_list, "*") || http::list_contains(allow_list, item);
}

/// The validated form of `cors_options`.
class cors_rules {
 public:
  explicit cors_rules(const cors_options& options)
      : methods_{join_cors_tokens(options.methods, "methods")},
        headers_{join_cors_tokens(options.headers, "headers")},
        exposed_headers_{join_cors_tokens(options.exposed_headers, "exposed_headers")},
        max_age_{std::to_string(options.max_age.count())},
        allows_credentials_{options.credentials} {
    if (options.max_age.count() < 0) throw std::invalid_argument{"max_age must not be negative"};
    if (allows_credentials_ && http::list_contains(exposed_headers_, "*")) {
      throw std::invalid_argument{"browsers ignore \"*\" in exposed_headers with credentials; list the headers"};
    }
    for (const std::string_view entry : split_cors_lists(options.origins)) add_origin(entry);
  }

  [[nodiscard]] response respond_to_preflight(const request& incoming) const {
    const auto rejection = find_preflight_error(incoming);
    response result = rejection ? error(403, *rejection) : make_preflight_response(incoming);
    result.add_vary("Origin").add_vary("Access-Control-Request-Method").add_vary("Access-Control-Request-Headers");
    return result;
  }

  void add_headers(const request& incoming, response& outgoing) const {
    // A response with no CORS headers varies too, or a cache would reuse it for an allowed origin.
    if (!allows_any_origin_) outgoing.add_vary("Origin");
    if (!is_origin_allowed(incoming)) return;
    add_origin_headers(incoming, outgoing);
    if (!exposed_headers_.empty()) outgoing.add_header("Access-Control-Expose-Headers", exposed_headers_);
  }

 private:
  void add_origin(std::string_view entry) {
    // Any site can produce the origin "null", with a sandboxed frame.
    if (allows_credentials_ && (entry == "*" || entry == "null")) {
      throw std::invalid_argument{
          std::format("origin \"{}\" with credentials would let every site act as the user; list the origins", entry)};
    }
    if (entry == "*") {
      allows_any_origin_ = true;
    } else if (entry == "null") {
      allows_null_origin_ = true;
    } else {
      origins_.append_range(parse_origin_patterns(entry));
    }
  }

  [[nodiscard]] bool is_origin_allowed(const request& incoming) const {
    if (allows_any_origin_) return true;
    const auto origin = incoming.header("Origin");
    if (origin == "null") return allows_null_origin_;
    const auto parts = origin.and_then(http::parse_origin);
    return parts && std::ranges::any_of(origins_, [&](const origin_pattern& entry) { return entry.matches(*parts); });
  }

  [[nodiscard]] std::optional<std::string> find_preflight_error(const request& incoming) const {
    if (!is_origin_allowed(incoming)) return "the CORS policy does not allow this Origin";
    const std::string_view method = incoming.header("Access-Control-Request-Method").value_or("");
    if (!http::is_token(method)) return "Access-Control-Request-Method is not a method";
    if (!is_in_allow_list(methods_, method)) return std::format("the CORS policy does not allow the method {}", method);
    std::optional<std::string> reason;
    const auto is_rejected_header = [&](std::string_view name) {
      if (name.empty()) return false;
      if (!http::is_token(name)) {
        reason = "Access-Control-Request-Headers is not a list of header names";
      } else if (!is_in_allow_list(headers_, name)) {
        reason = std::format("the CORS policy does not allow the header {}", name);
      }
      return reason.has_value();
    };
    http::has_matching_item(incoming.headers(), "Access-Control-Request-Headers", is_rejected_header);
    return reason;
  }

  // It repeats the request's values, because browsers ignore "*" with credentials and for `Authorization`.
  [[nodiscard]] response make_preflight_response(const request& incoming) const {
    response result{204};
    add_origin_headers(incoming, result);
    result.set_header("Access-Control-Allow-Methods", incoming.header("Access-Control-Request-Method").value_or(""));
    for (const header_field& field : incoming.headers()) {
      if (equal_ignoring_case(field.name, "Access-Control-Request-Headers") && !field.value.empty()) {
        result.add_header("Access-Control-Allow-Headers", field.value);
      }
    }
    result.set_header("Access-Control-Max-Age", max_age_);
    return result;
  }

  void add_origin_headers(const request& incoming, response& outgoing) const {
    outgoing.set_header("Access-Control-Allow-Origin",
                        allows_any_origin_ ? "*" : incoming.header("Origin").value_or(""));
    if (allows_credentials_) outgoing.set_header("Access-Control-Allow-Credentials", "true");
  }

  std::vector<origin_pattern> origins_;
  std::string methods_;
  std::string headers_;
  std::string exposed_headers_;
  std::string max_age_;
  bool allows_credentials_;
  bool allows_any_origin_ = false;
  bool allows_null_origin_ = false;
};

}  // namespace

detail::cors_policy cors(const cors_options& options) {
  detail::cors_policy policy;
  try {
    const auto rules = std::make_shared<const cors_rules>(options);
    policy.respond_to_preflight = [rules](request& incoming) { return rules->respond_to_preflight(incoming); };
    policy.add_headers = [rules](request& incoming, response& outgoing) { rules->add_headers(incoming, outgoing); };
  } catch (const std::invalid_argument& failure) {
    policy.option_error = std::format("cors: {}", failure.what());
  }
  return policy;
}

}  // namespace lastcall
