#include "service/admin/status_page.hpp"

#include <unistd.h>

#include "os/log/process_fields.hpp"

namespace lastcall {
namespace {

// The member names of these structs are the JSON keys of `/status`.

struct work_json {
  std::string name;
  std::uint64_t count = 0;
  std::optional<std::int64_t> age_ms;
};

struct check_json {
  std::string name;
  bool critical = false;
  std::string_view status;
};

struct stop_json {
  std::string waiting_for;
  std::int64_t cut_in_ms = 0;
  std::int64_t deadline_in_ms = 0;
  std::vector<work_json> cut;
};

struct status_json {
  std::string_view service;
  pid_t pid = 0;
  std::int64_t uptime_ms = 0;
  std::string_view state;
  std::string_view phase;
  bool ready = false;
  std::vector<check_json> checks;
  std::size_t connections = 0;
  work_counts totals;
  std::vector<work_json> running;
  std::optional<stop_json> stop;
  std::optional<std::int64_t> generation;
  boost::json::value supervisor;
};

std::int64_t to_status_milliseconds(duration interval) {
  return std::chrono::round<std::chrono::milliseconds>(std::max(interval, duration::zero())).count();
}

std::vector<work_json> to_work_json(const std::vector<work_item>& items) {
  std::vector<work_json> list;
  for (const work_item& item : items) {
    list.emplace_back(item.name, item.count);
    if (item.age > duration::zero()) list.back().age_ms = to_status_milliseconds(item.age);
  }
  return list;
}

}  // namespace

response render_status_page(std::string_view name, const lifecycle& source, const server& main_server,
                            const supervisor_status& supervisor) {
  const time_point now = clock::now();
  const phase current = source.get_phase();
  const health current_health = source.health();
  const work_summary work = source.get_work_tracker()->get_summary();
  status_json page{.service = name,
                   .pid = ::getpid(),
                   .uptime_ms = to_status_milliseconds(now - source.get_phase_start_time(phase::start)),
                   .state = to_string(to_state(current)),
                   .phase = to_string(current),
                   .ready = current_health.ready,
                   .connections = main_server.get_connection_count(),
                   .totals = work.counts,
                   .running = to_work_json(work.running)};
  page.generation = os::get_process_generation();
  page.supervisor = supervisor.get_document();
  for (const check_result& check : current_health.checks) {
    page.checks.emplace_back(check.name, check.critical, to_string(check.status));
  }
  if (current >= phase::lame_duck) {
    const stop_plan plan = source.get_stop_plan();
    page.stop = {.waiting_for = current == phase::lame_duck ? "the end of the lame duck" : to_text(work.running),
                 .cut_in_ms = to_status_milliseconds(plan.cut_at - now),
                 .deadline_in_ms = to_status_milliseconds(plan.deadline - now),
                 .cut = to_work_json(source.get_work_tracker()->get_cut_items())};
  }
  return json(page);
}

}  // namespace lastcall
