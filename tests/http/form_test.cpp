#include <chrono>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <lastcall/http/form.hpp>
#include <lastcall/http/json_write.hpp>

namespace lastcall {
namespace {

struct signup_form {
  std::string user_name;
  std::string comment;
  std::optional<std::string> website;
  std::optional<int> age;
  bool subscribe = true;
  std::vector<int> topics;

  static constexpr lastcall::schema schema{
      camel_case, field<&signup_form::user_name>.length(1, 5), field<&signup_form::website>.min_length(4),
      field<&signup_form::age>.range(18, 120), field<&signup_form::topics>.max_length(3).each().min(1)};
};

template <class T>
std::vector<std::string> list_form_errors(std::string_view text) {
  std::vector<std::string> lines;
  try {
    std::ignore = from_form<T>(text);
  } catch (const http_error& error) {
    EXPECT_EQ(error.status(), 400);
    for (const auto& entry : error.fields()) lines.push_back(entry.field + " " + entry.message);
  }
  return lines;
}

TEST(FromForm, DecodesCheckboxesAndRepeatedNames) {
  EXPECT_EQ(to_json(from_form<signup_form>("user%4Eame=%C3%A9+b&comment=a%0D%0A%26=&subscribe=0&subscribe=on&topics=2&&"
                                           "other=%&topics%5B%5D=1&age=18")),
            R"({"userName":"é b","comment":"a\r\n&=","website":null,"age":18,"subscribe":true,"topics":[2,1]})");
}

TEST(FromForm, TreatsBlankInputsAndUncheckedBoxesAsAbsent) {
  EXPECT_EQ(to_json(from_form<signup_form>("userName=a&comment=&website=&age=&topics=")),
            R"({"userName":"a","comment":"","website":null,"age":null,"subscribe":false,"topics":[]})");
}

TEST(FromForm, ListsEveryInvalidField) {
  EXPECT_THAT(
      list_form_errors<signup_form>("userName=&website=a&age=17&subscribe=x&topics=1&topics=0&topics=2&topics=3"),
      testing::ElementsAre("userName must have from 1 to 5 characters", "comment is missing",
                           "website must have at least 4 characters", "age must be from 18 to 120",
                           "subscribe must be true or false", "topics[1] must be at least 1",
                           "topics must have at most 3 elements"));
}

TEST(FromForm, RejectsInvalidEscapesAndUtf8) {
  EXPECT_THAT(list_form_errors<signup_form>("userName=%FF&comment=100%"),
              testing::ElementsAre("userName must be valid UTF-8", "comment must be percent-encoded"));
}

TEST(FromForm, ReadsDatesSetsAndClearableMembers) {
  struct booking {
    std::chrono::year_month_day day;
    std::optional<std::set<std::string>> rooms;
    omittable<std::optional<int>> guests;
  };
  EXPECT_EQ(to_json(from_form<booking>("day=2030-01-31")), R"({"day":"2030-01-31","rooms":null})");
  EXPECT_EQ(to_json(from_form<booking>("day=2030-01-31&rooms=b&rooms=a&rooms=b&guests=")),
            R"({"day":"2030-01-31","rooms":["a","b"],"guests":null})");
  EXPECT_EQ(from_form<booking>("day=2030-01-31&guests=2").guests.value_or(0), 2);
}

TEST(FromForm, DoesNotDecodeFieldsThatAreAlreadyDecoded) {
  const std::vector<form_field> fields{{"userName", "a+b"}, {"comment", "100%"}};
  const auto result = from_form<signup_form>(fields);
  EXPECT_EQ(result.user_name + result.comment, "a+b100%");
}

TEST(FromForm, RejectsMoreThanTenThousandFields) {
  std::string text = "userName=a&comment=";
  for (int count = 2; count < 10'000; ++count) text += "&x";
  EXPECT_EQ(from_form<signup_form>(text).user_name, "a");
  EXPECT_THAT([&] { std::ignore = from_form<signup_form>(text + "&x"); },
              testing::Throws<http_error>(testing::Property(&http_error::status, 413)));
}

}  // namespace
}  // namespace lastcall
