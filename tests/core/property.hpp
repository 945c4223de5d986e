#pragma once

#include <gtest/gtest.h>
#include <rapidcheck.h>

namespace lastcall {

/// Checks `property` with a fixed seed. The public `rc::check` accepts a seed only from the environment.
template <class Property>
void check_property(Property property, int case_count = 300) {
  rc::detail::TestParams parameters;
  parameters.seed = 1;
  parameters.maxSuccess = case_count;
  const auto result = rc::detail::checkTestable(property, rc::detail::TestMetadata{}, parameters);
  EXPECT_TRUE(result.template is<rc::detail::SuccessResult>()) << result;
}

/// Returns a uniformly distributed value in [`low`, `high`), independent of RapidCheck's current size.
template <class Number>
Number generate_in_range(Number low, Number high) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(low, high));
}

}  // namespace lastcall
