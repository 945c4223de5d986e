#include <exception>
#include <stdexcept>

#include "core/lifecycle_fixture.hpp"

namespace lastcall {
namespace {

/// Returns `cause`, wrapped in an `Outer` with `message`.
template <class Outer>
std::exception_ptr nest_exception(const std::exception_ptr& cause, const char* message) try {
  try {
    std::rethrow_exception(cause);
  } catch (...) {
    std::throw_with_nested(Outer{message});
  }
} catch (...) {
  return std::current_exception();
}

TEST(LifecycleLog, NamesTypeAndCausesOfFailedHook) {
  lifecycle_fixture fixture;
  fixture.service_lifecycle.on_shutdown("flush", [](const context&, completion done) {
    done(nest_exception<std::runtime_error>(nest_exception<std::out_of_range>(std::make_exception_ptr(7), "no row"),
                                            "no flush"));
  });
  fixture.start();
  EXPECT_EQ(fixture.stop().hooks.at(0).error, "no flush");
  EXPECT_THAT(
      fixture.get_log_lines("on_shutdown hook"),
      ElementsAre("on_shutdown hook failed name=flush outcome=failed after=0 ms error=no flush type=std::runtime_error "
                  "caused_by=std::out_of_range: no row; int: an exception that is not a std::exception"));
}

TEST(LifecycleLog, HasPhasesAndStepsOnlyAtDebugLevel) {
  for (const log_level level : {log_level::debug, log_level::info}) {
    lifecycle_fixture fixture;
    fixture.service_lifecycle.set_log_level(level);
    fixture.add_resource("db", {.run_time = 30ms});
    fixture.start();
    fixture.test_scheduler->advance(1s);
    (void)fixture.stop();
    EXPECT_EQ(fixture.get_log_lines("entering phase").size(), level == log_level::debug ? 6 : 0);
    EXPECT_EQ(std::ranges::contains(fixture.get_log_lines("opening"), "opening ended name=db outcome=done after=30 ms"),
              level == log_level::debug);
  }
}

}  // namespace
}  // namespace lastcall
