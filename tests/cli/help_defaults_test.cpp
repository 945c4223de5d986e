#include <format>
#include <regex>

#include "support/process.hpp"
#include "support/test_service.hpp"

namespace lastcall::testing {
namespace {

TEST(RunHelp, ShowsDefaultsThatAreAcceptedAsValues) {
  const std::string help = process{{get_program_path("lastcall"), "run", "--help-all"}}.read_all_output();
  const std::regex option{R"((--[a-z-]+) \[?[A-Z_]+\]?\s+[^\n]*\(default: ([^\n]+)\))"};
  std::vector<std::string> command{get_program_path("lastcall"), "run", "--proxy"};
  for (std::sregex_iterator match{help.begin(), help.end(), option}; match != std::sregex_iterator{}; ++match) {
    if (match->str(1) != "--proxy") command.push_back(std::format("{}= '{}' ", match->str(1), match->str(2)));
  }
  EXPECT_GT(command.size(), 30U);
  process run{command};
  (void)run.read_all_output();
  EXPECT_THAT(run.get_output().get_lines(), ElementsAre(HasSubstr("name the program after --")));
}

}  // namespace
}  // namespace lastcall::testing
