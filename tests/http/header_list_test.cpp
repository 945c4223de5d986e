#include <cstddef>
#include <format>
#include <optional>
#include <ranges>
#include <string>
#include <utility>

#include <gtest/gtest.h>

#include <lastcall/http/header_list.hpp>

namespace lastcall {
namespace {

static_assert(std::ranges::forward_range<header_list>);

std::string format_header_list(const header_list& fields) {
  std::string result;
  for (const auto [name, value] : fields) result += std::format("{}={};", name, value);
  return result;
}

TEST(HeaderList, ListsTheStaticContentTypeFirstUntilItIsReplaced) {
  header_list fields{detail::static_media_type{"a/b"}};
  fields.append_field("A", "1");
  fields.replace_field("a", "");
  EXPECT_EQ(format_header_list(fields), "Content-Type=a/b;a=;");
  EXPECT_EQ(fields.get_field_lines(), "a: \r\n");
  fields.replace_field("content-type", "c/d");
  EXPECT_EQ(format_header_list(fields), "a=;content-type=c/d;");
  EXPECT_EQ(fields.get_static_content_type(), "");
  EXPECT_EQ(fields.find_value("B"), std::nullopt);
}

TEST(HeaderList, PreservesFieldsAndSelfReferencesWhenTheBufferGrows) {
  header_list fields;
  fields.append_field("First", "value");
  std::string expected_lines = "First: value\r\n";
  for (std::size_t index = 1; index < 300; ++index) {
    fields.append_field(std::format("N{}", index), fields[index - 1].value);
    expected_lines += std::format("N{}: value\r\n", index);
    ASSERT_EQ(fields.get_field_lines(), expected_lines);
  }
  EXPECT_EQ(fields.size(), 300);
  EXPECT_EQ(fields[0].name, "First");
  EXPECT_EQ(fields[299].name, "N299");
}

TEST(HeaderList, MakesCopiesThatAreIndependentOfTheOriginal) {
  header_list original;
  original.append_field("A", "1");
  header_list copy = original;
  copy.append_field("B", "2");
  original.replace_field("A", "3");
  EXPECT_EQ(format_header_list(copy), "A=1;B=2;");
  copy = original;
  const header_list moved = std::move(original);
  EXPECT_EQ(format_header_list(copy), "A=3;");
  EXPECT_EQ(format_header_list(moved), "A=3;");
}

}  // namespace
}  // namespace lastcall
