#include <algorithm>

#include "core/lifecycle_fixture.hpp"
#include "core/property.hpp"

namespace lastcall {
namespace {

duration generate_duration(int max_tenths) {
  return generate_in_range(0, max_tenths + 1) * 100ms;
}

step_behavior generate_behavior() {
  const int kind = generate_in_range(0, 16);
  return {.run_time = kind == 0 ? forever : generate_duration(kind < 4 ? 120 : 3),
          .fails = generate_in_range(0, 12) == 0,
          .is_cancellable = generate_in_range(0, 3) > 0};
}

// NOLINTBEGIN(readability-function-cognitive-complexity): one scenario, whose branches are its random choices.
TEST(StopGuarantee, HoldsForRandomStepsAndStopTimes) {
  check_property(
      [] {
        lifecycle_fixture fixture{
            {.start_timeout = 8s, .lame_duck = generate_duration(90), .cleanup = generate_duration(30)}};
        std::vector<std::string> open_resources;
        std::vector<std::string> violations;
        bool cleanup_failed = false;
        const auto make_monitored_step = [&](const std::string& name) -> step {
          return [&, inner = fixture.make_step(name, generate_behavior())](const context& step_context,
                                                                           completion done) {
            inner(step_context,
                  [&, cancel = step_context.cancel, done = std::move(done)](const std::exception_ptr& error) mutable {
                    cleanup_failed = cleanup_failed || error != nullptr || cancel.stop_requested();
                    done(error);
                  });
          };
        };
        for (int index = generate_in_range(0, 4); index > 0; --index) {
          const std::string name = std::to_string(index);
          fixture.service_lifecycle.add_resource(
              name,
              [&, name, inner = fixture.make_step("open", generate_behavior())](const context& step_context,
                                                                                completion done) {
                inner(step_context, [&, name, done = std::move(done)](const std::exception_ptr& error) mutable {
                  if (!error) open_resources.push_back(name);
                  done(error);
                });
              },
              [&, name, inner = make_monitored_step("close")](const context& step_context, completion done) {
                if (fixture.running_count > 0) violations.push_back(name + " closed while work ran");
                if (open_resources.empty() || open_resources.back() != name)
                  violations.push_back(name + " closed out of order");
                std::erase(open_resources, name);
                inner(step_context, std::move(done));
              });
        }
        if (generate_in_range(0, 2) == 0)
          fixture.service_lifecycle.add_check("check", fixture.make_step("check", generate_behavior()));
        if (generate_in_range(0, 2) == 0)
          fixture.service_lifecycle.on_ready("ready", fixture.make_step("ready", generate_behavior()));
        for (int remaining = generate_in_range(0, 3); remaining > 0; --remaining)
          fixture.service_lifecycle.on_drain("drain", make_monitored_step("drain"));
        for (int remaining = generate_in_range(0, 3); remaining > 0; --remaining)
          fixture.service_lifecycle.on_shutdown("shutdown", make_monitored_step("shutdown"));

        std::uint64_t started_count = 0;
        for (int remaining = generate_in_range(0, 5); remaining > 0; --remaining) {
          fixture.test_scheduler->call_at(time_point{generate_duration(120)}, [&, behavior = generate_behavior()] {
            started_count += fixture.start_work("job", behavior) ? 1 : 0;
          });
        }
        const time_point stop_at{generate_duration(50)};
        fixture.test_scheduler->call_at(stop_at, [&] { fixture.service_lifecycle.request_stop(); });
        if (generate_in_range(0, 3) == 0)
          fixture.test_scheduler->call_at(stop_at + generate_duration(100),
                                          [&] { fixture.service_lifecycle.force_stop("now", 500ms); });

        time_point deadline = never;
        bool is_clean = false;
        fixture.service_lifecycle.on_phase([&](phase entered) {
          if (entered != phase::closed) return;
          deadline = fixture.service_lifecycle.get_stop_plan().deadline;
          is_clean =
              open_resources.empty() && fixture.service_lifecycle.get_work_tracker()->is_idle() && !cleanup_failed;
        });
        fixture.start();
        const report result = fixture.run_until_closed();

        RC_ASSERT(violations == std::vector<std::string>{});
        RC_ASSERT(std::ranges::adjacent_find(fixture.phases, std::not_fn(is_valid_transition)) == fixture.phases.end());
        RC_ASSERT(fixture.service_lifecycle.get_phase_start_time(phase::closed) <= std::min(deadline, stop_at + 10s));
        const std::uint64_t cut = result.cut.empty() ? 0 : result.cut.front().count;
        RC_ASSERT(result.in_total.finished + cut == started_count);
        const auto done = [](const step_result& item) { return item.outcome == outcome::done; };
        is_clean = is_clean && cut == 0 && result.failure.empty() && std::ranges::all_of(result.hooks, done) &&
                   std::ranges::all_of(result.resources, done);
        RC_ASSERT(result.exit_code() == (is_clean ? 0 : 1));
      },
      3000);
}

// NOLINTEND(readability-function-cognitive-complexity)

}  // namespace
}  // namespace lastcall
