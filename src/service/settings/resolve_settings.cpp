#include "service/settings/resolve_settings.hpp"

#include <algorithm>
#include <limits>
#include <ranges>

#include "os/limits/capacity.hpp"
#include "os/net/address_set.hpp"
#include "os/net/listener_url.hpp"
#include "service/settings/platform.hpp"
#include "service/settings/setting_types.hpp"

namespace lastcall {
namespace {

using namespace std::chrono_literals;

constexpr auto unlimited_size = std::numeric_limits<std::size_t>::max();

/// Overrides a field with its setting, if that is set, and checks the range of the result.
class field_reader {
 public:
  explicit field_reader(detail::setting_source& source) : source_{source} {}

  template <class T>
  void read(std::string_view name, T& field, std::string_view help) {
    std::string default_text = detail::format_default(field);
    if constexpr (std::is_enum_v<T>) default_text = get_choice_name(choice_spellings<T>[std::to_underlying(field)]);
    field = source_.read<T>(name, help, default_text).value_or(field);
  }

  void read_path(std::string_view name, std::string& field, std::string_view help) {
    field = source_.read<std::string>(name, help, field, {.is_path = true}).value_or(field);
  }

  /// Reads a list whose items are separated by commas or whitespace. `off` empties it.
  void read_items(std::string_view name, std::vector<std::string>& field, std::string_view help) {
    const auto default_text = field | std::views::join_with(',') | std::ranges::to<std::string>();
    const auto parsed = source_.read<or_off<std::string>>(name, help, field.empty() ? "off" : default_text);
    if (!parsed) return;
    std::string text = parsed->value.value_or("");
    std::ranges::replace_if(text, [](char byte) { return std::string_view{" \t\r\n"}.contains(byte); }, ',');
    field = text | std::views::split(',') | std::ranges::to<std::vector<std::string>>();
    std::erase(field, "");
  }

  /// Reads a field that `Keyword` resets to nullopt.
  template <setting_keyword Keyword, class T>
  void read_optional(std::string_view name, std::optional<T>& field, std::string_view help,
                     detail::setting_options options = {}) {
    const char* const keyword = Keyword == setting_keyword::off ? "off" : "auto";
    const std::string default_text = field ? detail::format_default(*field) : keyword;
    if (auto parsed = source_.read<value_or_keyword<T, Keyword>>(name, help, default_text, options))
      field = parsed->value;
  }

  void read_time(std::string_view name, duration& field, std::string_view help, duration minimum = 1ms,
                 duration maximum = duration::max()) {
    read(name, field, help);
    check_range(name, field, minimum, maximum);
  }

  void read_count(std::string_view name, std::size_t& field, std::size_t maximum, std::string_view help) {
    field = source_.read<item_count>(name, help, std::to_string(field)).value_or(item_count{field}).value;
    check_range(name, field, 1UZ, maximum);
  }

  /// Reads a size in bytes. The keyword `off` selects `maximum`.
  void read_size_limit(std::string_view name, std::size_t& field, std::size_t minimum, std::size_t maximum,
                       std::string_view help) {
    const std::string default_text = field == maximum ? "off" : std::to_string(field);
    if (const auto parsed = source_.read<or_off<byte_count>>(name, help, default_text)) {
      field = parsed->value ? parsed->value->value : maximum;
    }
    check_range(name, field, minimum, maximum);
  }

  /// Reads a `byte_count` or an `item_count`. `auto` selects `automatic_value`.
  template <class Number>
  void read_automatic(std::string_view name, std::size_t& field, std::size_t automatic_value, std::string_view help) {
    const std::string default_text = field == automatic_queue ? "auto" : std::to_string(field);
    if (const auto parsed = source_.read<or_auto<Number>>(name, help, default_text)) {
      field = parsed->value ? parsed->value->value : automatic_value;
    }
  }

  template <class T>
  void check_range(std::string_view name, T& field, T minimum, T maximum) {
    const T clamped = std::clamp(field, minimum, maximum);
    if (field == clamped) return;
    source_.add_error(std::format("{} must be at {} {}, not {}", name, field < minimum ? "least" : "most",
                                  detail::format_default(clamped), format_value(name, field)));
    field = clamped;
  }

  /// Formats `value`, which is that of the setting `name`, for an error message.
  template <class T>
  [[nodiscard]] std::string format_value(std::string_view name, const T& value) const {
    return source_.is_secret(name) ? "the value in its file" : detail::format_default(value);
  }

 private:
  detail::setting_source& source_;
};

void resolve_extra_listeners(settings& fields, detail::setting_source& source) {
  field_reader{source}.read_items("EXTRA_LISTENERS", fields.extra_listeners,
                                  "More addresses to serve, as http://HOST:PORT, https://HOST:PORT or unix:PATH");
  for (const std::string& url : fields.extra_listeners) {
    const auto parsed = os::parse_listener_url(url, fields.host.value());
    if (parsed) continue;
    source.add_error(source.is_secret("EXTRA_LISTENERS")
                         ? "the file in EXTRA_LISTENERS_FILE must list URLs, such as http://:8080"
                         : "EXTRA_LISTENERS: " + parsed.error());
  }
}

void resolve_listening(settings& fields, detail::setting_source& source) {
  source.begin_group("Listening");
  field_reader reader{source};
  resolve_address(fields, source);
  reader.read_optional<setting_keyword::off>("ADMIN_PORT", fields.admin_port,
                                             "Port for probes, /metrics and /status, open until the exit");
  if (fields.port != 0 && fields.admin_port == fields.port) source.add_error("ADMIN_PORT must differ from PORT");
  constexpr std::size_t max_threads = 1024;
  const std::size_t cpu_count = std::min(os::count_usable_cpus(), max_threads);
  std::size_t threads = fields.threads.value_or(cpu_count);
  reader.read_automatic<item_count>("THREADS", threads, cpu_count, "Event loops");
  reader.check_range("THREADS", threads, 1UZ, max_threads);
  fields.threads = threads;
  resolve_extra_listeners(fields, source);
  reader.read_items("TRUSTED_PROXIES", fields.trusted_proxies,
                    "Peers whose forwarding headers are believed: address ranges, loopback, private or unix");
  if (const auto proxies = os::address_set::parse(fields.trusted_proxies); !proxies) {
    source.add_error(source.is_secret("TRUSTED_PROXIES")
                         ? "the file in TRUSTED_PROXIES_FILE must list address ranges, such as 10.0.0.0/8"
                         : "TRUSTED_PROXIES: " + proxies.error());
  }
}

void resolve_tls(tls_settings& files, detail::setting_source& source) {
  source.begin_group("TLS");
  field_reader reader{source};
  reader.read_path("TLS_CERT", files.certificate,
                   "PEM certificate chain; turns TLS on, and is reloaded when it changes");
  reader.read_path("TLS_KEY", files.key, "PEM private key of that certificate");
  reader.read_path("TLS_CLIENT_CA", files.client_ca, "PEM authorities; clients must present a certificate from one");
  reader.read("TLS_CLIENT_OPTIONAL", files.client_optional, "Also accept clients that present no certificate");
  if (files.certificate.empty() != files.key.empty()) source.add_error("TLS_CERT and TLS_KEY must be set together");
  if (files.certificate.empty() && !files.client_ca.empty()) source.add_error("TLS_CLIENT_CA needs TLS_CERT");
  if (files.client_ca.empty() && files.client_optional) source.add_error("TLS_CLIENT_OPTIONAL needs TLS_CLIENT_CA");
}

/// `drain_time` is the time from the stop request to the cut.
void resolve_lame_duck(settings& fields, detail::setting_source& source, duration drain_time) {
  if (!fields.lame_duck && detect_platform_defaults(source).adaptive_lame_duck) fields.adaptive_lame_duck = true;
  const std::string default_text =
      fields.adaptive_lame_duck ? "auto" : detail::format_default(fields.lame_duck.value_or(0s));
  if (const auto parsed = source.read<or_auto<duration>>(
          "LAME_DUCK_MS", "Start of that time, unready but still serving; auto lasts while requests arrive",
          default_text)) {
    fields.lame_duck = parsed->value;
    fields.adaptive_lame_duck = !parsed->value;
  }
  // The usual minimum shrinks if it would leave no more than a second for requests to finish.
  const duration adaptive_minimum = drain_time > 6s ? 5s : std::max<duration>(drain_time / 4, 0s);
  if (!fields.lame_duck) fields.lame_duck = fields.adaptive_lame_duck ? adaptive_minimum : 0s;
  field_reader{source}.check_range("LAME_DUCK_MS", *fields.lame_duck, duration::zero(), duration::max());
}

void resolve_stopping(settings& fields, detail::setting_source& source) {
  source.begin_group("Starting and stopping");
  field_reader reader{source};
  const platform_defaults platform = detect_platform_defaults(source);
  duration grace = fields.grace.value_or(platform.grace);
  reader.read_time("GRACE_MS", grace, "Total time from the signal to the exit", 100ms, std::chrono::days{30});
  duration cleanup = fields.cleanup.value_or(grace / 5);
  reader.read_time("CLEANUP_MS", cleanup, "End of that time, reserved for the cut, hooks and resources");
  resolve_lame_duck(fields, source, grace - cleanup);
  const duration lame_duck = fields.lame_duck.value();
  if (cleanup >= grace || lame_duck >= grace - cleanup) {
    source.add_error(std::format("GRACE_MS ({}) must be more than LAME_DUCK_MS ({}) and CLEANUP_MS ({}) together",
                                 reader.format_value("GRACE_MS", grace), reader.format_value("LAME_DUCK_MS", lame_duck),
                                 reader.format_value("CLEANUP_MS", cleanup)));
  }
  fields.grace = grace;
  fields.cleanup = cleanup;
  reader.read("DRAIN_POLICY", fields.drain, "At last call, routes finish, reject or cancel");
  std::optional<duration>& idle_grace = fields.limits.idle_grace;
  reader.read_optional<setting_keyword::automatic>(
      "IDLE_GRACE_MS", idle_grace, "Keep-alive timeout from last call on; auto follows the clients' reuse intervals");
  if (idle_grace) reader.check_range("IDLE_GRACE_MS", *idle_grace, duration::zero(), duration::max());
  reader.read_time("CLOSE_WINDOW_MS", fields.limits.close_window,
                   "Time over which many WebSockets and subscriptions end", 0ms);
  reader.read_time("START_TIMEOUT_MS", fields.start_timeout, "Time to open all resources");
  reader.read_time("STUCK_LOOP_MS", fields.stuck_loop, "How long an event loop may be stuck before /livez fails");
}

void resolve_limits(settings& fields, detail::setting_source& source) {
  source.begin_group("Limits");
  field_reader reader{source};
  limits& limit = fields.limits;
  constexpr std::size_t max_head_bytes = std::size_t{16} << 20U;
  const std::size_t initial_header_bytes = limit.max_header_bytes;
  reader.read_size_limit("MAX_HEADER_BYTES", limit.max_header_bytes, 64, max_head_bytes,
                         "Request line and headers; else 431");
  const bool has_header_setting = source.get_declarations().back().value_text.has_value();
  reader.read_size_limit("MAX_TARGET_BYTES", limit.max_target_bytes, 1, max_head_bytes, "Path and query; else 414");
  // The target is part of the head, so a raised target limit would otherwise stop at the default header limit.
  if (!has_header_setting && initial_header_bytes == limits{}.max_header_bytes &&
      limit.max_target_bytes >= initial_header_bytes) {
    limit.max_header_bytes = std::min(limit.max_target_bytes + initial_header_bytes, max_head_bytes);
  }
  reader.read_size_limit("MAX_BODY_BYTES", limit.max_body_bytes, 0, unlimited_size, "Request body; else 413");
  const std::size_t memory_share = os::get_usable_memory() / 4;
  std::size_t buffered_bytes = limit.max_buffered_bytes.value_or(memory_share);
  reader.read_automatic<byte_count>(
      "MAX_BUFFERED_BYTES", buffered_bytes, memory_share,
      "Memory for all buffers and bodies; near it buffers shrink, past it large requests get 503");
  reader.check_range("MAX_BUFFERED_BYTES", buffered_bytes, 1UZ, unlimited_size);
  limit.max_buffered_bytes = buffered_bytes;
  reader.read_count("MAX_JSON_DEPTH", limit.max_json_depth, 1024, "Nesting of a JSON body; else 400");
  reader.read_count("MAX_CONNECTIONS", limit.max_connections, unlimited_size,
                    "Open connections; more wait in the queue");
  reader.read_count("MAX_STREAMS", limit.max_streams, 10'000, "Concurrent requests on one HTTP/2 connection");
  reader.read_count("BLOCKING_THREADS", fields.blocking.threads, 10'000, "Threads for blocking work");
  reader.read_automatic<item_count>("BLOCKING_QUEUE", fields.blocking.queue, automatic_queue,
                                    "Blocking jobs that may wait; else 503. auto also limits the queue delay");
}

void resolve_timeouts(limits& limit, detail::setting_source& source) {
  source.begin_group("Timeouts");
  field_reader reader{source};
  reader.read_time("HANDSHAKE_TIMEOUT_MS", limit.handshake_timeout, "Time for a whole TLS handshake");
  reader.read_time("HEADER_TIMEOUT_MS", limit.header_timeout, "Time for a request's whole head; else 408");
  reader.read_time("BODY_TIMEOUT_MS", limit.body_timeout, "Time for each KiB of a request's body; else 408");
  reader.read_time("WRITE_TIMEOUT_MS", limit.write_timeout, "How long a client may read nothing of a response");
  reader.read_time("KEEP_ALIVE_MS", limit.keep_alive, "How long an idle connection stays open");
}

void resolve_logging(settings& fields, detail::setting_source& source) {
  source.begin_group("Logging");
  field_reader reader{source};
  reader.read("LOG_LEVEL", fields.log_level, "debug, info, warning or error");
  reader.read("LOG_FORMAT", fields.log_format, "text, json, or auto: text on a terminal");
  reader.read("ACCESS_LOG", fields.access_log, "Log a line for each request, and respond with its X-Request-Id");
  std::optional<duration>& block_warning = fields.block_warning;
  reader.read_optional<setting_keyword::off>("BLOCK_WARNING_MS", block_warning,
                                             "Warn of a handler that blocks its event loop for this long");
  if (block_warning) reader.check_range<duration>("BLOCK_WARNING_MS", *block_warning, 10ms, std::chrono::days{1});
  std::optional<std::string>& path = fields.termination_log;
  if (!path) path = detect_platform_defaults(source).termination_log;
  if (path->empty()) path.reset();
  reader.read_optional<setting_keyword::off>(
      "TERMINATION_LOG", path, "Existing file that the stop report is also appended to", {.is_path = true});
  if (!path) path.emplace();
}

}  // namespace

void resolve_address(settings& fields, detail::setting_source& source) {
  std::string host = fields.host.value_or(std::string{detect_platform_defaults(source).host});
  host = source.read<host_name>("HOST", "IP address, * for all, or Unix socket path", host)
             .value_or(host_name{host})
             .value;
  if (!from_text<host_name>::parse(host)) source.add_error("HOST must be " + from_text<host_name>::expected());
  fields.host = host;
  field_reader{source}.read("PORT", fields.port, "TCP port; 0 picks a free one");
}

settings resolve_settings(settings fields, detail::setting_source& source) {
  resolve_listening(fields, source);
  resolve_tls(fields.tls, source);
  resolve_stopping(fields, source);
  resolve_limits(fields, source);
  resolve_timeouts(fields.limits, source);
  resolve_logging(fields, source);
  source.begin_group("Options");
  return fields;
}

}  // namespace lastcall
