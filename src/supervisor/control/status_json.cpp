#include "supervisor/control/status_json.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <map>
#include <string_view>
#include <utility>
#include <vector>

#include <boost/json/array.hpp>
#include <boost/json/object.hpp>
#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

#include "os/utf8.hpp"

namespace lastcall::cli {
namespace {

constexpr std::size_t max_status_message_size = 1024;

std::int64_t to_whole_seconds(duration interval) {
  return std::chrono::floor<std::chrono::seconds>(interval).count();
}

boost::json::value event_to_json(const std::optional<status_event>& event, time_point now) {
  if (!event) return nullptr;
  return boost::json::object{{"message", os::replace_invalid_utf8(event->message.substr(0, max_status_message_size))},
                             {"age_seconds", to_whole_seconds(now - event->occurred_at)}};
}

boost::json::object instance_to_json(const instance_status& instance) {
  return {{"worker", instance.worker_index},
          {"state", std::string{get_state_name(instance.state)}},
          {"pid", instance.statistics.pid},
          {"port", instance.statistics.port},
          {"uptime_seconds", to_whole_seconds(instance.uptime)},
          {"memory_bytes", instance.memory_bytes},
          {"active_requests", instance.statistics.active_count},
          {"requests", instance.statistics.response_count},
          {"errors", instance.statistics.error_count},
          {"restarts", instance.restart_count}};
}

/// A generation is serving if any of its workers is, and otherwise has the earliest state among them.
instance_state get_generation_state(const std::vector<instance_status>& workers) {
  if (std::ranges::contains(workers, instance_state::serving, &instance_status::state)) return instance_state::serving;
  return std::ranges::min(workers, {}, &instance_status::state).state;
}

boost::json::array generations_to_json(const std::vector<instance_status>& instances) {
  std::map<generation, std::vector<instance_status>> workers_by_generation;
  for (const instance_status& instance : instances)
    workers_by_generation[instance.generation_number].push_back(instance);
  boost::json::array generations;
  for (auto& [number, workers] : workers_by_generation) {
    std::ranges::stable_sort(workers, {}, &instance_status::worker_index);
    boost::json::array entries;
    for (const instance_status& worker : workers) entries.push_back(instance_to_json(worker));
    generations.push_back(boost::json::object{{"generation", number},
                                              {"state", std::string{get_state_name(get_generation_state(workers))}},
                                              {"workers", std::move(entries)}});
  }
  return generations;
}

}  // namespace

std::string format_status_json(const supervisor_status& status) {
  constexpr std::array outcome_names{"succeeded", "failed", "rolled_back"};
  const supervisor_history& history = status.history;
  boost::json::object document{{"pid", ::getpid()},
                               {"state", status.is_stopping ? "stopping" : "running"},
                               {"uptime_seconds", to_whole_seconds(status.uptime)},
                               {"worker_count", status.worker_count}};
  document["restarts"] = {{"succeeded", history.succeeded_count},
                          {"failed", history.failed_count},
                          {"rolled_back", history.rolled_back_count}};
  document["replacements"] = {
      {"crash", history.crash_count}, {"hang", history.hang_count}, {"recycle", history.recycle_count}};
  document["restart_in_progress"] =
      status.restart_progress.empty() ? boost::json::value() : boost::json::value(status.restart_progress);
  document["last_restart"] = event_to_json(history.last_restart, status.taken_at);
  if (boost::json::object* last_restart = document["last_restart"].if_object()) {
    last_restart->emplace("outcome", outcome_names.at(std::to_underlying(history.last_outcome)));
  }
  document["last_failure"] = event_to_json(history.last_failure, status.taken_at);
  document["generations"] = generations_to_json(status.instances);
  return boost::json::serialize(document);
}

}  // namespace lastcall::cli
