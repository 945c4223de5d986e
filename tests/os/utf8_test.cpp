#include "os/utf8.hpp"

#include <cstddef>
#include <string>
#include <string_view>

#include <gtest/gtest.h>

namespace lastcall::os {
namespace {

TEST(Utf8, FindsInvalidByteAtEveryOffsetOfAsciiBlock) {
  for (std::size_t offset = 0; offset < 20; ++offset) {
    const std::string prefix(offset, 'a');
    EXPECT_EQ(find_invalid_utf8(prefix), std::string::npos);
    EXPECT_EQ(find_invalid_utf8(prefix + "é0123456789"), std::string::npos);
    EXPECT_EQ(find_invalid_utf8(prefix + "\xff-123456789"), offset);
    EXPECT_EQ(find_invalid_utf8(prefix + "é0123456789\xc3"), offset + 12);
  }
}

TEST(Utf8, FindsInvalidSequenceAtEveryOffsetOfLongText) {
  for (const std::string_view filler : {"a", "é", "😀"}) {
    std::string text;
    while (text.size() < 180) text += filler;
    for (std::size_t offset = 0; offset <= text.size(); offset += filler.size()) {
      ASSERT_EQ(find_invalid_utf8(std::string{text}.insert(offset, "€\U0010FFFF")), std::string::npos);
      for (const std::string_view invalid : {"\x80", "\xC3", "\xC1\xBF", "\xE0\x9F\xBF", "\xED\xA0\x80", "\xF0\x9F\x98",
                                             "\xF0\x8F\xBF\xBF", "\xF4\x90\x80\x80", "\xF5"}) {
        ASSERT_EQ(find_invalid_utf8(std::string{text}.insert(offset, invalid)), offset);
      }
    }
  }
}

}  // namespace
}  // namespace lastcall::os
