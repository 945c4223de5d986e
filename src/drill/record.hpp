#pragma once

// The measurements of a drill. The clients and the checks write them, and the functions in report/ format them.

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <lastcall/core/time.hpp>

#include "os/process/children.hpp"

namespace lastcall::drill {

/// The exit code of `lastcall drill` if it cannot run to completion.
inline constexpr int error_exit_code = 2;

enum class request_outcome : std::uint8_t {
  answered,     ///< A complete response arrived.
  turned_away,  ///< The client knows that the service did not run the request, so a retry is safe.
  lost,         ///< The client cannot tell whether the request ran.
  uncounted,    ///< The connection was idle or deliberately stalled. It appears only in the timeline.
};

/// The values of `request_record::reason`. They are keys of `losses` in the JSON report, so they must not change.
namespace end_reason {
inline constexpr std::string_view refused = "refused";
inline constexpr std::string_view closed_in_transit = "closed while the request was on its way";
inline constexpr std::string_view closed_before_response = "closed with no answer";
inline constexpr std::string_view reset_before_response = "reset with no answer";
inline constexpr std::string_view deadline_before_response = "unanswered at the deadline";
inline constexpr std::string_view deadline_during_response = "unfinished at the deadline";
inline constexpr std::string_view truncated_response = "cut off in the answer";
inline constexpr std::string_view malformed_response = "answered with something that is not HTTP/1";
inline constexpr std::string_view stream_reset = "ended by a stream reset";
inline constexpr std::string_view truncated_event = "ended in the middle of an event";
inline constexpr std::string_view missing_close_frame = "closed with no close frame";
inline constexpr std::string_view close_code_prefix = "closed with code ";
inline constexpr std::string_view status_prefix = "status ";
}  // namespace end_reason

struct request_record {
  int client_index = 0;
  time_point start_time;
  time_point end_time = never;
  request_outcome outcome = request_outcome::uncounted;
  int status = 0;  ///< 0 until a response head has arrived.
  std::string reason;

  [[nodiscard]] bool is_pending() const noexcept { return end_time == never; }
  [[nodiscard]] bool is_lost() const noexcept { return outcome == request_outcome::lost; }
  /// Returns true if the service refused the connection or the HTTP/2 stream.
  [[nodiscard]] bool was_refused() const noexcept { return outcome == request_outcome::turned_away && status == 0; }
  /// Ends a pending request at the current time.
  void set_outcome(request_outcome final_outcome, std::string_view final_reason);
  /// Ends a pending request whose response is complete. 503 is `turned_away`, and 408 or any other 5xx is `lost`.
  void set_outcome_from_status();
};

/// The member names are keys in the JSON report.
struct request_counts {
  std::uint64_t answered = 0;
  std::uint64_t turned_away = 0;
  std::uint64_t lost = 0;

  request_counts& operator+=(const request_counts& other) noexcept;
};

/// A line of the service's standard output or standard error.
struct output_line {
  time_point read_time;
  std::string text;
};

/// The measurements of one run of the service.
struct run_record {
  std::deque<request_record> requests;
  std::uint64_t startup_response_count = 0;  ///< Responses during the wait for start-up. They are not in `requests`.
  bool has_wrapper = false;                  ///< True if a shell or a launcher ran the service.
  int signal_number = 0;
  std::vector<time_point> signal_times;
  std::optional<os::exit_status> exit_status;  ///< Empty after a restart, and if the drill had to kill the service.
  time_point end_time = never;                 ///< When the service exited, or the wait for its exit timed out.
  std::deque<output_line> last_output;

  [[nodiscard]] request_counts count_requests() const;
  [[nodiscard]] bool was_signalled() const noexcept { return !signal_times.empty(); }
  [[nodiscard]] bool was_killed() const noexcept { return end_time != never && !exit_status; }
  /// Returns true if the exit code is 128 plus `signal_number`, as after the signal's default action.
  [[nodiscard]] bool has_signal_exit_code() const noexcept;
  /// Returns the time of the first signal. Requires `was_signalled()`.
  [[nodiscard]] time_point get_signal_time() const noexcept;
  /// Returns the time from the first signal to `end_time`.
  [[nodiscard]] duration get_stop_duration() const noexcept { return end_time - get_signal_time(); }
};

enum class check_status : std::uint8_t { passed, failed, not_exercised };

/// Returns the name of `status` in the reports.
std::string_view get_status_name(check_status status) noexcept;

/// The evaluation of one run.
struct run_result {
  check_status status = check_status::passed;
  std::string detail;  ///< The observation, the cause of a failure, or the reason why the check was not exercised.
  std::string remedy;  ///< Empty unless the run failed.

  [[nodiscard]] bool has_passed() const noexcept { return status == check_status::passed; }
  [[nodiscard]] bool has_failed() const noexcept { return status == check_status::failed; }
  [[nodiscard]] bool was_exercised() const noexcept { return status != check_status::not_exercised; }
};

/// The totals of all runs of one check, with the details of its worst run.
struct check_report {
  std::string_view name;
  std::string_view description;
  run_result result;
  int run_count = 0;
  request_counts requests;
  std::map<std::string, std::uint64_t> losses_by_reason;
  std::optional<run_record> worst_run;  ///< Empty if `run_count` is 0.
};

struct drill_report {
  std::vector<check_report> checks;
  std::uint64_t startup_response_count = 0;
  std::vector<std::string> notes;
  std::optional<std::string> error;     ///< The reason why the drill could not run to completion.
  std::deque<output_line> last_output;  ///< The output of the run that `error` interrupted.

  /// Appends `note` to `notes`, unless it is a duplicate.
  void add_note(std::string note);
  /// Returns the sum over all checks, including `startup_response_count`.
  [[nodiscard]] request_counts count_requests() const;
  [[nodiscard]] std::size_t count_checks(check_status status) const;
  /// Returns `error_exit_code` if `error` is set, 1 if a check failed, and otherwise 0.
  [[nodiscard]] int get_exit_code() const;
};

}  // namespace lastcall::drill
