// `lastcall probe`.

#include "client/probe.hpp"

#include <format>
#include <print>
#include <stdexcept>
#include <vector>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <boost/url/parse.hpp>

#include "cli/settings_subcommand.hpp"

namespace lastcall::cli {
namespace {

/// Returns nullopt unless `text` is an http, https or unix URL whose host needs no DNS lookup.
std::optional<http_client::probe_target> parse_probe_url(std::string_view text) {
  const auto url = boost::urls::parse_uri(text);
  if (!url || url->has_userinfo()) return std::nullopt;
  http_client::probe_target target{.authority = std::string{url->encoded_host_and_port()},
                                   .path = std::string{url->encoded_path()}};
  target.uses_tls = url->scheme_id() == boost::urls::scheme::https;
  std::optional<os::address> address;
  if (url->scheme() == "unix" && target.authority.empty()) {
    const std::size_t colon = std::min(target.path.find(":/"), target.path.size());
    address = os::address::parse("unix:" + target.path.substr(0, colon), 0);
    target.path.erase(0, colon + 1);
    target.authority = "localhost";
  } else if (target.uses_tls || url->scheme_id() == boost::urls::scheme::http) {
    const char* const default_port = target.uses_tls ? "443" : "80";
    // `port_number()` in Boost 1.81 wraps around for a port above 65535, so the text is parsed here.
    const auto port = from_text<std::uint16_t>::parse(url->has_port() ? std::string{url->port()} : default_port);
    if (port) address = os::address::parse(std::string{url->encoded_host()}, *port);
  }
  if (!address) return std::nullopt;
  target.address = *address;
  if (target.path.empty()) target.path = "/";
  if (url->has_query()) target.path += '?' + std::string{url->encoded_query()};
  return target;
}

constexpr subcommand_info probe_info{
    .name = "probe",
    .operands = " URL",
    .summary = "Send one GET, for a container's health check",
    .footer = R"(The exit code is 0 for a status from 200 to 299, and 1 for any other or for no response.
With https, the certificate is not checked.

Examples:
  lastcall probe http://127.0.0.1:3000/readyz
  lastcall probe unix:/run/app.sock:/livez
)",
};

class probe_command final : public settings_subcommand {
 public:
  probe_command() : settings_subcommand{probe_info} {}

  void add_options(CLI::App& parser, const command_line& arguments) override {
    settings_subcommand::add_options(parser, arguments);
    parser.add_option("URL", url_);
  }

  std::vector<std::string> validate_options() override {
    std::vector<std::string> errors = settings_subcommand::validate_options();
    if (!parse_probe_url(url_)) {
      errors.emplace_back(
          "the URL must be like http://127.0.0.1:3000/readyz, with http or https and an IP address or localhost, "
          "or like unix:/run/app.sock:/readyz");
    }
    return errors;
  }

  int run() override {
    const int status =
        http_client::send_probe(parse_probe_url(url_).value(), add_saturating(clock::now(), timeout_)).status;
    if (status < 200 || status > 299) throw std::runtime_error{std::format("status {}", status)};
    std::println("status {}", status);
    return 0;
  }

 private:
  void read_settings(detail::setting_source& source, argument_span /*program*/) override {
    timeout_ =
        source.read<duration>("PROBE_TIMEOUT_MS", "Time for the whole response", detail::format_default(timeout_))
            .value_or(timeout_);
  }

  std::string url_;
  duration timeout_ = std::chrono::seconds{3};
};

}  // namespace

std::unique_ptr<subcommand> make_probe_command() {
  return std::make_unique<probe_command>();
}

}  // namespace lastcall::cli
