#include <cstdint>

#include <gtest/gtest.h>

#include <lastcall/core/from_text.hpp>

namespace lastcall {
namespace {

using namespace std::chrono_literals;

TEST(FromText, ParsesOnlyIntegersInRange) {
  EXPECT_EQ(from_text<int>::parse("-12"), -12);
  EXPECT_EQ(from_text<int>::parse("+12"), 12);
  for (const char* invalid : {"", "+", "+-1", "++1", " 1", "1 ", "1.0", "0x1", "2147483648"})
    EXPECT_FALSE(from_text<int>::parse(invalid)) << invalid;
  EXPECT_FALSE(from_text<unsigned>::parse("-1"));
  EXPECT_EQ(from_text<std::uint8_t>::expected(), "an integer from 0 to 255");
}

TEST(FromText, ParsesOnlyFiniteFloatingPointNumbers) {
  EXPECT_EQ(from_text<double>::parse("-1.5e2"), -150.0);
  for (const char* invalid : {"", "nan", "inf", "1e999", "1,5"})
    EXPECT_FALSE(from_text<double>::parse(invalid)) << invalid;
}

TEST(FromText, ParsesCommonBooleanTokens) {
  for (const char* token : {"true", "1", "YES", "On"}) EXPECT_EQ(from_text<bool>::parse(token), true) << token;
  for (const char* token : {"False", "0", "no", "OFF"}) EXPECT_EQ(from_text<bool>::parse(token), false) << token;
  for (const char* invalid : {"", "2", "truee"}) EXPECT_EQ(from_text<bool>::parse(invalid), std::nullopt) << invalid;
}

TEST(FromText, ParsesDurations) {
  using parser = from_text<std::chrono::milliseconds>;
  for (const auto& [text, expected] : {std::pair{"250", 250ms},
                                       {"250ms", 250ms},
                                       {"1.5 s", 1500ms},
                                       {"0.007s", 7ms},
                                       {"2m", 2min},
                                       {"1H", 1h},
                                       {"1m30s", 90s},
                                       {"1h 5min 250ms", 3'900'250ms},
                                       {"30 seconds", 30s},
                                       {"1d", 24h},
                                       {"1e+06", 1000s}}) {
    EXPECT_EQ(parser::parse(text), expected) << text;
  }
  for (const char* invalid : {"", "s", "-1", "1w", "0.5ms", "1e30h", "1s1", "1m30", "30s1m", "1m1m", "1 1s"})
    EXPECT_FALSE(parser::parse(invalid)) << invalid;
  EXPECT_EQ(from_text<std::chrono::seconds>::parse("3"), 3s);
  EXPECT_EQ(from_text<std::chrono::nanoseconds>::parse("3"), 3ms);
}

}  // namespace
}  // namespace lastcall
