#include "service/admin/supervisor_status.hpp"

#include <array>
#include <span>
#include <utility>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>

#include "service/admin/metric_sample.hpp"

namespace lastcall {
namespace {

using prometheus::MetricFamily;
using prometheus::MetricType;
using status_value = boost::json::value;

/// A series whose value is the member `key` of an object in the document.
struct status_series {
  std::string_view key;
  const char* name;
  const char* help;
  MetricType type = MetricType::Gauge;
};

constexpr auto worker_series = std::to_array<status_series>({
    {"uptime_seconds", "lastcall_worker_uptime_seconds", "Time since the worker process started"},
    {"memory_bytes", "lastcall_worker_memory_bytes", "Memory of the worker's process group"},
    {"active_requests", "lastcall_worker_active_requests", "Requests that the worker is serving"},
    {"requests", "lastcall_worker_requests_total", "Requests that the worker has served", MetricType::Counter},
    {"errors", "lastcall_worker_errors_total", "Responses of the worker with a 5xx status", MetricType::Counter},
    {"restarts", "lastcall_worker_restarts_total", "Earlier processes with this worker index", MetricType::Counter},
});

/// Returns null unless `object` is an object with the member `key`.
const status_value& get_status_member(const status_value& object, std::string_view key) {
  static const status_value missing;
  const status_value* const member = object.is_object() ? object.get_object().if_contains(key) : nullptr;
  return member != nullptr ? *member : missing;
}

std::span<const status_value> get_status_list(const status_value& object, std::string_view key) {
  const boost::json::array* const list = get_status_member(object, key).if_array();
  return list != nullptr ? std::span{list->data(), list->size()} : std::span<const status_value>{};
}

prometheus::ClientMetric::Label make_status_label(const status_value& object, const char* key) {
  const status_value& member = get_status_member(object, key);
  return {key, member.is_string() ? std::string{member.get_string()} : boost::json::serialize(member)};
}

void add_status_sample(MetricFamily& family, const status_value& number, sample_labels labels = {}) {
  if (number.is_number()) family.metric.push_back(make_sample(number.to_number<double>(), std::move(labels)));
}

/// Returns a counter with one sample for each member of `counts`, whose key is the value of `label`.
MetricFamily collect_status_counts(const char* name, const char* help, const char* label, const status_value& counts) {
  MetricFamily family{name, help, MetricType::Counter};
  if (!counts.is_object()) return family;
  for (const auto& entry : counts.get_object())
    add_status_sample(family, entry.value(), {{label, std::string{entry.key()}}});
  return family;
}

void add_supervisor_families(std::vector<MetricFamily>& families, const status_value& document) {
  const auto add_gauge = [&families](const char* name, const char* help, const status_value& number,
                                     sample_labels labels = {}) {
    add_status_sample(families.emplace_back(name, help, MetricType::Gauge), number, std::move(labels));
  };
  families.push_back(collect_status_counts("lastcall_supervisor_restarts_total", "Restarts by their outcome", "outcome",
                                           get_status_member(document, "restarts")));
  families.push_back(collect_status_counts("lastcall_supervisor_replacements_total", "Replaced workers by cause",
                                           "cause", get_status_member(document, "replacements")));
  add_gauge("lastcall_supervisor_uptime_seconds", "Time since the supervisor started",
            get_status_member(document, "uptime_seconds"));
  add_gauge("lastcall_supervisor_workers", "Workers that a generation should have",
            get_status_member(document, "worker_count"));
  add_gauge("lastcall_supervisor_restart_in_progress", "1 during a restart",
            get_status_member(document, "restart_in_progress").is_null() ? 0 : 1);
  const status_value& last_restart = get_status_member(document, "last_restart");
  add_gauge("lastcall_supervisor_last_restart_age_seconds", "Time since the last restart ended, with its outcome",
            get_status_member(last_restart, "age_seconds"), {make_status_label(last_restart, "outcome")});
  add_gauge("lastcall_supervisor_last_failure_age_seconds", "Time since the last failure",
            get_status_member(get_status_member(document, "last_failure"), "age_seconds"));
}

void add_worker_families(std::vector<MetricFamily>& families, const status_value& document) {
  MetricFamily generation_states{"lastcall_generation_state", "1 for the state of each generation", MetricType::Gauge};
  MetricFamily worker_states{"lastcall_worker_state", "1 for the state of each worker process", MetricType::Gauge};
  std::vector<std::pair<const status_value*, sample_labels>> workers;
  for (const status_value& generation : get_status_list(document, "generations")) {
    const auto generation_label = make_status_label(generation, "generation");
    generation_states.metric.push_back(make_sample(1, {generation_label, make_status_label(generation, "state")}));
    for (const status_value& worker : get_status_list(generation, "workers")) {
      // Two processes have the same worker index while one replaces the other.
      const sample_labels labels{generation_label, make_status_label(worker, "worker"),
                                 make_status_label(worker, "pid")};
      worker_states.metric.emplace_back(make_sample(1, labels)).label.push_back(make_status_label(worker, "state"));
      workers.emplace_back(&worker, labels);
    }
  }
  families.push_back(std::move(generation_states));
  families.push_back(std::move(worker_states));
  for (const status_series& series : worker_series) {
    MetricFamily& family = families.emplace_back(series.name, series.help, series.type);
    for (const auto& [worker, labels] : workers)
      add_status_sample(family, get_status_member(*worker, series.key), labels);
  }
}

}  // namespace

void supervisor_status::set_document(std::string_view document) {
  const std::scoped_lock lock{mutex_};
  document_ = document;
}

boost::json::value supervisor_status::get_document() const {
  const std::scoped_lock lock{mutex_};
  boost::system::error_code error;
  status_value document = boost::json::parse(document_, error);
  if (!document.is_object()) return nullptr;
  return document;
}

std::vector<MetricFamily> supervisor_status::collect() const {
  std::vector<MetricFamily> families;
  if (const status_value document = get_document(); document.is_object()) {
    add_supervisor_families(families, document);
    add_worker_families(families, document);
  }
  return families;
}

}  // namespace lastcall
