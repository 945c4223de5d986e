#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <cstdint>
#include <format>
#include <map>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>
#include <string_view>
#include <tuple>
#include <variant>
#include <vector>

#include <boost/json/serialize.hpp>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <lastcall/http/json_read.hpp>
#include <lastcall/http/json_write.hpp>

#include "os/utf8.hpp"

namespace lc = lastcall;

namespace json_types {
namespace {

enum class review_state : std::uint8_t { draft, in_review, published };
enum class status_code : std::int16_t { unknown = -1, ok = 200, not_found = 404 };
enum class priority : std::uint8_t { low = 1, high = 5 };

struct money {
  int cents = 0;
  bool operator==(const money&) const = default;
};

class interval {
 public:
  interval() = default;
  interval(int first, int last) : bounds_{first, last} {}
  [[nodiscard]] const std::array<int, 2>& get_bounds() const { return bounds_; }

 private:
  std::array<int, 2> bounds_{};
};

}  // namespace
}  // namespace json_types

using json_types::interval;
using json_types::money;
using json_types::priority;
using json_types::review_state;
using json_types::status_code;

template <>
inline constexpr auto lc::schema_of<review_state> = lc::schema{lc::by_name};

template <>
inline constexpr auto lc::schema_of<status_code> =
    lc::schema{lc::by_name, lc::camel_case, lc::enumerator(status_code::ok, "OK"),
               lc::enumerator(status_code::not_found, "not-found")};

template <>
inline constexpr auto lc::schema_of<priority> = lc::schema{lc::by_value};

template <>
struct lc::json_codec<money> {
  static std::string serialize(const money& amount) { return std::format("{} cents", amount.cents); }
  static std::optional<money> parse(std::string_view text) {
    if (!text.ends_with(" cents")) return std::nullopt;
    return lc::from_text<int>::parse(text.substr(0, text.size() - 6)).transform([](int cents) { return money{cents}; });
  }
  static std::string expected() { return "an amount such as 250 cents"; }
};

template <>
struct lc::json_codec<interval> {
  static const std::array<int, 2>& serialize(const interval& value) { return value.get_bounds(); }
  static std::optional<interval> parse(const std::array<int, 2>& bounds) {
    return bounds[0] <= bounds[1] ? std::optional{interval{bounds[0], bounds[1]}} : std::nullopt;
  }
  static std::string expected() { return "two ascending integers"; }
};

namespace json_types {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;

struct article {
  std::string title;
  std::string class_name;
  int page_size = 20;
  std::vector<std::string> tags;
  std::optional<std::string> subtitle;

  static constexpr lc::schema schema{lc::camel_case,
                                     lc::omit_nulls,
                                     lc::field<&article::title>.length(1, 5),
                                     lc::field<&article::class_name>.key("class"),
                                     lc::field<&article::page_size>.range(1, 100).defaulted(),
                                     lc::field<&article::tags>.defaulted().max_length(2).each().min_length(1)};
};

struct circle {
  double radius;
  static constexpr lc::schema schema{lc::tag("type", "circle")};
};

struct square {
  double side;
  static constexpr lc::schema schema{lc::tag("type", "square")};
};

using shape = std::variant<circle, square>;

struct profile_patch {
  lc::omittable<std::string> name;
  lc::omittable<std::optional<std::string>> bio;
};

struct literal_node {
  int value;
};

struct sum_node {
  std::vector<std::variant<literal_node, sum_node>> terms;
};

template <class T>
std::vector<std::string> list_errors(std::string_view text) {
  std::vector<std::string> lines;
  try {
    std::ignore = lc::from_json<T>(text);
  } catch (const lc::http_error& error) {
    EXPECT_FALSE(error.fields().empty()) << error.what();
    for (const auto& entry : error.fields()) lines.push_back(entry.field + " " + entry.code + ": " + entry.message);
  }
  return lines;
}

template <class T>
std::string normalize_json(std::string_view text) {
  return lc::to_json(lc::from_json<T>(text));
}

TEST(JsonSchema, RenamesKeysOmitsNullsAndKeepsDefaults) {
  EXPECT_EQ(normalize_json<article>(R"({"class":"a","title":"été😀","subtitle":null,"page_size":0})"),
            R"({"title":"été😀","class":"a","pageSize":20,"tags":[]})");
}

TEST(JsonSchema, ReadsTheSchemaFunctionOfALocalStruct) {
  struct paging {
    int limit = 20;
    std::optional<int> after_id;
    static constexpr auto schema() { return lc::schema{lc::keep_defaults, lc::field<&paging::after_id>.required()}; }
  };
  EXPECT_EQ(normalize_json<paging>(R"({"after_id":null})"), R"({"limit":20,"after_id":null})");
  EXPECT_THAT(list_errors<paging>("{}"), ElementsAre("after_id missing: is missing"));
}

TEST(JsonSchema, TreatsADataMemberNamedSchemaAsData) {
  struct table {
    std::string schema;
  };
  EXPECT_EQ(normalize_json<table>(R"({"schema":"public"})"), R"({"schema":"public"})");
}

TEST(JsonConstMapValue, IsReservedAtEveryBufferOffset) {
  for (std::size_t key_size = 220; key_size < 270; ++key_size) {
    const std::string key(key_size, 'k');
    const std::map<std::string, const std::optional<std::int64_t>> values{{key, 1234567890123456789}};
    EXPECT_EQ(lc::to_json(values), "{\"" + key + "\":1234567890123456789}");
  }
}

TEST(JsonValidation, ListsEveryInvalidFieldInDeclarationOrder) {
  EXPECT_THAT(list_errors<article>(R"({"tags":["",1,"a"],"pageSize":101,"title":"abcdef","subtitle":[]})"),
              ElementsAre("title length: must have from 1 to 5 characters", "class missing: is missing",
                          "pageSize range: must be from 1 to 100", "tags length: must have at most 2 elements",
                          "tags[0] length: must have at least 1 character", "tags[1] invalid: must be a string",
                          "subtitle invalid: must be a string"));
  EXPECT_THAT(list_errors<article>(R"({"title":"","class":"","title":"a"})"), IsEmpty());
}

TEST(JsonValidation, ListsAtMostOneHundredFields) {
  const std::string row = lc::to_json(std::vector<std::map<std::string, int>>(200));
  const auto errors = list_errors<std::vector<std::vector<article>>>(std::format("[{0},{0},{0}]", row));
  ASSERT_EQ(errors.size(), 100);
  EXPECT_EQ(errors.back(), "[0][49].class missing: is missing");
}

TEST(JsonValidation, ComparesBoundsExactlyAndCountsDistinctElements) {
  struct bounded {
    std::optional<std::int64_t> large;
    std::optional<float> ratio;
    std::optional<std::set<int>> choices;
    static constexpr auto schema() {
      return lc::schema{lc::field<&bounded::large>.max(9007199254740992), lc::field<&bounded::ratio>.range(0, 0.1),
                        lc::field<&bounded::choices>.length(2, 2)};
    }
  };
  EXPECT_THAT(list_errors<bounded>(R"({"large":9007199254740992,"ratio":0.1,"choices":[1,2,2]})"), IsEmpty());
  EXPECT_THAT(list_errors<bounded>(R"({"large":9007199254740993,"ratio":0.11,"choices":[1,1]})"),
              ElementsAre("large range: must be at most 9007199254740992", "ratio range: must be from 0 to 0.1",
                          "choices length: must have exactly 2 elements"));
}

TEST(JsonOmittable, DistinguishesAbsentFromNull) {
  for (const auto* text : {"{}", R"({"bio":null})", R"({"name":"a","bio":"b"})"}) {
    EXPECT_EQ(normalize_json<profile_patch>(text), text);
  }
  EXPECT_EQ(lc::to_json(profile_patch{.name = "a", .bio = std::nullopt}), R"({"name":"a","bio":null})");
  EXPECT_THAT(list_errors<profile_patch>(R"({"name":null})"), ElementsAre("name invalid: must be a string"));
}

TEST(JsonEnum, WritesNamesAndAcceptsOnlyEnumerators) {
  EXPECT_EQ(normalize_json<std::vector<review_state>>(R"(["in_review",2])"), R"(["in_review","published"])");
  EXPECT_EQ(normalize_json<std::vector<status_code>>(R"([-1,"OK",404])"), R"(["unknown","OK","not-found"])");
  for (const auto* text : {"3", "256", "-1", "0.5", R"("Draft")", R"("1")", "null"}) {
    EXPECT_THAT(list_errors<review_state>(text),
                ElementsAre(R"( invalid: must be one of "draft", "in_review", "published")"));
  }
  EXPECT_THAT(list_errors<status_code>("18446744073709551615"), testing::SizeIs(1));
  EXPECT_THROW(std::ignore = lc::to_json(review_state{9}), std::out_of_range);
  EXPECT_EQ(lc::from_text<review_state>::parse("published"), review_state::published);
}

TEST(JsonEnum, ChecksIntegersByValue) {
  EXPECT_EQ(normalize_json<priority>("5"), "5");
  EXPECT_THAT(list_errors<priority>("2"), ElementsAre(" invalid: must be one of 1, 5"));
  EXPECT_THAT(list_errors<priority>(R"("low")"), testing::SizeIs(1));
}

TEST(JsonCodec, ConvertsScalarAndContainerRepresentations) {
  struct offer {
    std::set<int> sizes;
    std::optional<money> price;
    std::vector<interval> ranges;
  };
  const auto* text = R"({"sizes":[],"price":"250 cents","ranges":[[1,2],[3,3]]})";
  EXPECT_EQ(normalize_json<offer>(text), text);
  EXPECT_THAT(
      list_errors<offer>(R"({"sizes":[],"price":250,"ranges":[[2,1],[1,true],{},[1,2]]})"),
      ElementsAre("price invalid: must be an amount such as 250 cents",
                  "ranges[0] invalid: must be two ascending integers", testing::StartsWith("ranges[1][1] invalid"),
                  "ranges[2] invalid: must be two ascending integers"));
  EXPECT_EQ(lc::from_text<money>::parse("3 cents"), money{3});
}

TEST(JsonTime, WritesUtcWithThePrecisionOfTheType) {
  using std::chrono::sys_time;
  EXPECT_EQ(normalize_json<std::chrono::sys_seconds>(R"("2024-02-29t23:30:00.9-01:30")"), R"("2024-03-01T01:00:00Z")");
  EXPECT_EQ(normalize_json<std::chrono::sys_seconds>(R"("2016-12-31T23:59:60Z")"), R"("2017-01-01T00:00:00Z")");
  EXPECT_EQ(lc::to_json(sys_time<std::chrono::milliseconds>{-1ms}), R"("1969-12-31T23:59:59.999Z")");
  EXPECT_EQ(normalize_json<sys_time<std::chrono::nanoseconds>>(R"("2000-01-01 00:00:00.0123456789999z")"),
            R"("2000-01-01T00:00:00.012345678Z")");
  EXPECT_EQ(normalize_json<std::chrono::year_month_day>(R"("0000-01-01")"), R"("0000-01-01")");
  EXPECT_EQ(normalize_json<std::chrono::sys_days>(R"("9999-12-31")"), R"("9999-12-31")");
  EXPECT_THROW(std::ignore = lc::to_json(std::chrono::sys_seconds::max()), std::out_of_range);
}

TEST(JsonTime, RoundTripsTheLimitsOfTheSystemClock) {
  using time_point = std::chrono::system_clock::time_point;
  for (const time_point time : {time_point::min(), time_point::max()}) {
    EXPECT_EQ(lc::from_json<time_point>(lc::to_json(time)), time);
  }
}

TEST(JsonTime, RejectsInvalidAndUnrepresentableTimes) {
  for (const auto* text : {"", "2024-01-01", "2024-01-01T00:00:00", "2023-02-29T00:00:00Z", "2024-01-01T24:00:00Z",
                           "2024-01-01T12:00:60Z", "2024-01-01T00:00:00.Z", "2024-01-01T00:00:00+0100",
                           "2024-01-01T00:00:00+24:00", "2024-01-01T00:00:00Z ", "2263-01-01T00:00:00Z"}) {
    EXPECT_THAT(list_errors<std::chrono::system_clock::time_point>(lc::to_json(text)), testing::SizeIs(1)) << text;
  }
}

TEST(JsonVariant, SelectsByTagAtAnyPosition) {
  EXPECT_EQ(
      normalize_json<std::vector<shape>>(
          R"([{"x":["}\"{",{"type":"circle"}],"side":2,"t\u0079pe":"squ\u0061re"},{"type":"circle","radius":1}])"),
      R"([{"type":"square","side":2},{"type":"circle","radius":1}])");
  EXPECT_THAT(list_errors<std::vector<shape>>(R"([{"side":1},{"type":"oval"},{"type":"square"},3])"),
              ElementsAre(R"([0].type invalid: must be one of "circle", "square")",
                          R"([1].type invalid: must be one of "circle", "square")", "[2].side missing: is missing",
                          "[3] invalid: must be an object"));
  EXPECT_THAT(list_errors<circle>(R"({"type":"square","radius":1})"), ElementsAre(R"(type invalid: must be "circle")"));
}

TEST(JsonVariant, SelectsByJsonTypeAndThenByOrder) {
  using value = std::variant<std::monostate, std::uint8_t, double, review_state, std::string, std::vector<int>>;
  std::vector<std::size_t> indexes;
  for (const value& element : lc::from_json<std::vector<value>>(R"([null,1,256,"draft","other",[]])")) {
    indexes.push_back(element.index());
  }
  EXPECT_THAT(indexes, ElementsAre(0, 1, 2, 3, 4, 5));
  EXPECT_THAT((list_errors<std::variant<bool, std::string>>("1")),
              ElementsAre(" invalid: must be true or false or a string"));
}

TEST(JsonVariant, SelectsUntaggedStructsByTheirKeys) {
  const auto* text = R"({"terms":[{"value":1},{"terms":[{"terms":[]},{"value":2}]}]})";
  EXPECT_EQ(normalize_json<sum_node>(text), text);
  EXPECT_THAT(list_errors<sum_node>(R"({"terms":[{"terms":[{}]}]})"),
              ElementsAre("terms[0].terms[0].value missing: is missing"));
}

TEST(JsonVariant, ReportsASyntaxErrorAtItsOffsetInTheBody) {
  EXPECT_THAT([] { std::ignore = lc::from_json<std::vector<shape>>(R"([{"side":?,"type":"square"}])"); },
              testing::ThrowsMessage<lc::http_error>(testing::EndsWith("syntax error at byte 9")));
  EXPECT_THROW(std::ignore = lc::from_json<shape>(R"({"a":"\)"), lc::http_error);
}

TEST(JsonWriter, MatchesBoostForSpecialBytesAtEveryOffset) {
  for (const std::string_view special :
       {"\"", "\\", "\x1F", "\n", "\x7F", "é", "€", "😀", "\x80", "\xC1\xBF", "\xE0\x9F\xBF", "\xED\xA0\x80",
        "\xF0\x8F\xBF\xBF", "\xF4\x90\x80\x80", "\xF0\x9F\x98", "\xF5"}) {
    for (std::size_t size = 0; size < 36; ++size) {
      for (std::size_t offset = 0; offset <= size; ++offset) {
        const std::string text = std::string(size, 'a').insert(offset, special);
        ASSERT_EQ(lc::to_json(text), boost::json::serialize(boost::json::string{lc::os::replace_invalid_utf8(text)}));
      }
    }
  }
}

TEST(JsonWriter, WritesTheShortestFormOfDecimals) {
  for (const double divisor : {1e0, 1e2, -1e3, 1e4, 1e5, 1e7, -1e8, 1e9}) {
    for (std::int64_t count = 0; count < 20'000'000'000; count += count / 50 + 1) {
      for (const double number : {static_cast<double>(count) / divisor, static_cast<double>(count) * 1000 / divisor}) {
        ASSERT_EQ(lc::to_json(number), std::format("{}", number));
      }
    }
  }
}

TEST(JsonNumbers, RoundTripAtEveryLength) {
  for (std::uint64_t count = 0; count < UINT64_MAX / 10 * 9; count += count / 11 + 1) {
    ASSERT_EQ(lc::to_json(count), std::to_string(count));
    const auto negative = static_cast<std::int64_t>(-count);
    ASSERT_EQ(lc::to_json(negative), std::to_string(negative));
    for (const double divisor : {1e1, -1e4, 1e8, 1e13, 1e30}) {
      const double number = static_cast<double>(count) / divisor;
      ASSERT_EQ(lc::to_json(number), std::format("{}", number));
      ASSERT_EQ(lc::from_json<double>(lc::to_json(number)), number);
    }
  }
  EXPECT_EQ(lc::to_json(std::array{INT64_MIN, 99'999'999L, 100'000'000L, 10'000'000'000'000'000L}),
            "[-9223372036854775808,99999999,100000000,10000000000000000]");
}

TEST(JsonWriter, GrowsItsBufferAtEveryPositionOfAStruct) {
  struct row {
    std::string text;
    std::int64_t number;
    std::map<std::string, std::optional<double>> map;
    std::vector<std::optional<shape>> shapes;
  };
  for (std::size_t size = 0; size < 600; ++size) {
    const row value{std::string(size, '\n'), INT64_MIN, {{"a", -1.25e-300}, {"b", {}}}, {circle{1}, {}}};
    const std::string text = lc::to_json(value);
    ASSERT_EQ(text.substr(9 + 2 * size), R"(","number":-9223372036854775808,"map":{"a":-1.25e-300,"b":null},)"
                                         R"("shapes":[{"type":"circle","radius":1},null]})");
  }
}

}  // namespace
}  // namespace json_types
