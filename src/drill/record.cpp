#include "drill/record.hpp"

#include <algorithm>
#include <cassert>
#include <format>
#include <utility>

namespace lastcall::drill {

void request_record::set_outcome(request_outcome final_outcome, std::string_view final_reason) {
  assert(is_pending());
  end_time = clock::now();
  outcome = final_outcome;
  reason = final_reason;
}

void request_record::set_outcome_from_status() {
  using enum request_outcome;
  const bool is_failure_status = status >= 500 || status == 408;
  const request_outcome status_outcome = status == 503 ? turned_away : is_failure_status ? lost : answered;
  set_outcome(status_outcome, std::format("{}{}", end_reason::status_prefix, status));
}

request_counts& request_counts::operator+=(const request_counts& other) noexcept {
  answered += other.answered;
  turned_away += other.turned_away;
  lost += other.lost;
  return *this;
}

request_counts run_record::count_requests() const {
  const auto count_outcome = [this](request_outcome outcome) {
    return static_cast<std::uint64_t>(std::ranges::count(requests, outcome, &request_record::outcome));
  };
  return {.answered = count_outcome(request_outcome::answered),
          .turned_away = count_outcome(request_outcome::turned_away),
          .lost = count_outcome(request_outcome::lost)};
}

bool run_record::has_signal_exit_code() const noexcept {
  return exit_status && exit_status->to_exit_code() == 128 + signal_number;
}

time_point run_record::get_signal_time() const noexcept {
  assert(was_signalled());
  return signal_times.front();
}

std::string_view get_status_name(check_status status) noexcept {
  return status == check_status::passed ? "passed" : status == check_status::failed ? "failed" : "not exercised";
}

void drill_report::add_note(std::string note) {
  if (!std::ranges::contains(notes, note)) notes.push_back(std::move(note));
}

request_counts drill_report::count_requests() const {
  request_counts total{.answered = startup_response_count};
  for (const check_report& check : checks) total += check.requests;
  return total;
}

std::size_t drill_report::count_checks(check_status status) const {
  return std::ranges::count(checks, status, [](const check_report& check) { return check.result.status; });
}

int drill_report::get_exit_code() const {
  if (error) return error_exit_code;
  return count_checks(check_status::failed) > 0 ? 1 : 0;
}

}  // namespace lastcall::drill
