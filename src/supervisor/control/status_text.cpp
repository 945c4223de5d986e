#include "supervisor/control/status_text.hpp"

#include <algorithm>
#include <cstdint>
#include <format>

#include <boost/json/parse.hpp>
#include <boost/json/value.hpp>

namespace lastcall::cli {
namespace {

std::int64_t get_integer(const boost::json::value& object, const char* key) {
  return object.at(key).to_number<std::int64_t>();
}

/// Replaces control characters, because a message can quote the program's output and is printed to a terminal.
std::string get_printable_text(const boost::json::value& object, const char* key) {
  std::string text{object.at(key).as_string()};
  std::ranges::replace_if(text, [](unsigned char byte) { return byte < ' ' || byte == 0x7f; }, ' ');
  return text;
}

/// Returns the two most significant units, as in "2h05m".
std::string format_elapsed_seconds(std::int64_t seconds) {
  const std::int64_t minutes = seconds / 60;
  const std::int64_t hours = minutes / 60;
  if (minutes == 0) return std::format("{}s", seconds);
  if (hours == 0) return std::format("{}m{:02}s", minutes, seconds % 60);
  if (hours < 24) return std::format("{}h{:02}m", hours, minutes % 60);
  return std::format("{}d{:02}h", hours / 24, hours % 24);
}

std::string format_status_event(const boost::json::value& event) {
  if (event.is_null()) return "none";
  return std::format("{} ({} ago)", get_printable_text(event, "message"),
                     format_elapsed_seconds(get_integer(event, "age_seconds")));
}

std::string format_worker_table(const boost::json::array& generations) {
  constexpr std::string_view row_format = "{:>10}  {:>6}  {:<12} {:>7}  {:>7}  {:>10}  {:>6}  {:>10}  {:>7}  {:>8}\n";
  std::string table = std::format(row_format, "GENERATION", "WORKER", "STATE", "PID", "UPTIME", "MEMORY", "ACTIVE",
                                  "REQUESTS", "5XX", "RESTARTS");
  for (const boost::json::value& entry : generations) {
    for (const boost::json::value& worker : entry.at("workers").as_array()) {
      const double mebibytes = static_cast<double>(get_integer(worker, "memory_bytes")) / 0x1p20;
      table +=
          std::format(row_format, get_integer(entry, "generation"), get_integer(worker, "worker"),
                      get_printable_text(worker, "state"), get_integer(worker, "pid"),
                      format_elapsed_seconds(get_integer(worker, "uptime_seconds")),
                      std::format("{:.1f} MiB", mebibytes), get_integer(worker, "active_requests"),
                      get_integer(worker, "requests"), get_integer(worker, "errors"), get_integer(worker, "restarts"));
    }
  }
  return table;
}

}  // namespace

std::string format_status_text(std::string_view json) {
  const boost::json::value status = boost::json::parse(json);
  const boost::json::value& restarts = status.at("restarts");
  const boost::json::value& replacements = status.at("replacements");
  std::string text = std::format("{}\n", format_worker_table(status.at("generations").as_array()));
  text += std::format("Supervisor:    {}, pid {}, up {}\n", get_printable_text(status, "state"),
                      get_integer(status, "pid"), format_elapsed_seconds(get_integer(status, "uptime_seconds")));
  text += std::format("Restarts:      {} succeeded, {} failed, {} rolled back\n", get_integer(restarts, "succeeded"),
                      get_integer(restarts, "failed"), get_integer(restarts, "rolled_back"));
  text += std::format("Processes:     {} crashed, {} hung, {} recycled\n", get_integer(replacements, "crash"),
                      get_integer(replacements, "hang"), get_integer(replacements, "recycle"));
  if (const std::string progress = get_restart_progress(json); !progress.empty()) {
    text += std::format("In progress:   {}\n", progress);
  }
  return text + std::format("Last restart:  {}\nLast failure:  {}\n", format_status_event(status.at("last_restart")),
                            format_status_event(status.at("last_failure")));
}

std::string get_restart_progress(std::string_view json) {
  const boost::json::value status = boost::json::parse(json);
  return status.at("restart_in_progress").is_null() ? "" : get_printable_text(status, "restart_in_progress");
}

}  // namespace lastcall::cli
