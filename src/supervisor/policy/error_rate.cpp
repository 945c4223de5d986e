#include "supervisor/policy/error_rate.hpp"

#include <algorithm>
#include <cassert>
#include <chrono>
#include <cmath>

namespace lastcall::cli {
namespace {

constexpr double min_rate_difference = 0.02;
constexpr double min_odds_ratio = 2;
constexpr duration response_history_length = std::chrono::minutes{1};

double compute_log_factorial(std::uint64_t number) {
  int sign = 0;  // Unlike `std::lgamma`, `lgamma_r` writes to no global variable.
  return ::lgamma_r(static_cast<double>(number) + 1, &sign);
}

double compute_log_binomial(std::uint64_t total, std::uint64_t selected) {
  return compute_log_factorial(total) - compute_log_factorial(selected) - compute_log_factorial(total - selected);
}

/// Returns the probability that `sample` has at least its number of errors, if all errors were distributed at random
/// over both sets. The error rate of `sample` must be the higher one, so that the terms of the sum decrease.
double compute_fisher_p_value(response_counts sample, response_counts reference) {
  const response_counts both = sample + reference;
  const double log_arrangement_count = compute_log_binomial(both.total, both.errors);
  double sum = 0;
  for (std::uint64_t errors = sample.errors; errors <= std::min(sample.total, both.errors); ++errors) {
    const double term = std::exp(compute_log_binomial(sample.total, errors) +
                                 compute_log_binomial(reference.total, both.errors - errors) - log_arrangement_count);
    sum += term;
    if (term <= sum * 1e-6) break;
  }
  return sum;
}

}  // namespace

double response_counts::get_error_rate() const noexcept {
  return total == 0 ? 0 : static_cast<double>(errors) / static_cast<double>(total);
}

bool is_materially_worse(response_counts sample, response_counts reference) {
  const double rate = sample.get_error_rate();
  const double reference_rate = reference.get_error_rate();
  return rate - reference_rate >= min_rate_difference &&
         rate * (1 - reference_rate) >= min_odds_ratio * reference_rate * (1 - rate);
}

bool is_significantly_worse(response_counts sample, response_counts reference, double significance) {
  assert(sample.errors <= sample.total && reference.errors <= reference.total);
  return is_materially_worse(sample, reference) && compute_fisher_p_value(sample, reference) < significance;
}

void response_history::add(time_point now, response_counts counts) {
  while (!entries_.empty() && now - entries_.front().first > response_history_length) entries_.pop_front();
  if (counts.total > 0) entries_.emplace_back(now, counts);
}

response_counts response_history::sum_since(time_point start) const {
  response_counts sum;
  for (const auto& [added_at, counts] : entries_) {
    if (added_at > start) sum += counts;
  }
  return sum;
}

}  // namespace lastcall::cli
