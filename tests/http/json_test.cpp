#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <deque>
#include <flat_map>
#include <flat_set>
#include <format>
#include <forward_list>
#include <generator>
#include <limits>
#include <map>
#include <optional>
#include <ranges>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <lastcall/http/json_read.hpp>
#include <lastcall/http/json_write.hpp>

#include "core/property.hpp"

namespace lastcall {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;

enum class colour : std::uint8_t { red, green };

struct item {
  std::string name;
  std::uint8_t count;
  bool operator==(const item&) const = default;
};

struct order {
  std::string title;
  std::vector<item> items;
  std::optional<int> limit = 20;
};

struct tree {
  int value;
  std::vector<tree> children;
};

struct empty_struct {};

struct sample {
  std::int64_t small;
  std::uint64_t large;
  double real;
  std::optional<bool> flag;
  std::map<std::string, std::vector<int>> lists;
  bool operator==(const sample&) const = default;
};

template <class T>
std::string get_json_error(std::string_view text, std::size_t max_depth = 32) {
  try {
    std::ignore = from_json<T>(text, max_depth);
  } catch (const http_error& error) {
    EXPECT_EQ(error.status(), 400);
    return error.what();
  }
  return "accepted";
}

template <class T>
void expect_round_trip(std::string_view text) {
  EXPECT_EQ(to_json(from_json<T>(text)), text);
}

TEST(Json, RoundTripsEachSupportedType) {
  struct local {
    std::optional<std::string> first;
    std::array<colour, 2> colours;
    std::set<int> set;
    std::vector<bool> bits;
    std::forward_list<float> list;
    std::unordered_map<std::string, std::deque<empty_struct>> map;
    std::optional<item> größe;  // NOLINT(readability-identifier-naming): the check knows only ASCII.
    std::nullptr_t none;
  };
  expect_round_trip<local>(R"({"first":null,"colours":[1,0],"set":[1,2],"bits":[true,false],"list":[0.1,2],)"
                           R"("map":{"a\"":[{}]},"größe":{"name":",","count":255},"none":null})");
  expect_round_trip<tree>(R"({"value":1,"children":[{"value":2,"children":[]}]})");
}

TEST(Json, ReflectsTheNameOfASingleMember) {
  struct text {
    std::optional<std::string> only;
  };
  struct wrapper {
    text inner;
  };
  expect_round_trip<wrapper>(R"({"inner":{"only":"a"}})");
}

TEST(Json, ReadsBoostValuesIntoTheDefaultMemoryResource) {
  struct boost_values {
    boost::json::value any;
    boost::json::object object;
    boost::json::array array;
    std::optional<boost::json::value> maybe;
    std::vector<boost::json::value> many;
  };
  const auto* text = R"({"any":[1.5,"a"],"object":{"b":[null]},"array":[{"c":true}],"maybe":[2],"many":[[3]]})";
  const auto value = from_json<boost_values>(text);
  EXPECT_EQ(to_json(value), text);
  const boost::json::storage_ptr heap;
  EXPECT_EQ(value.any.storage().get(), heap.get());
  EXPECT_EQ(value.object.at("b").storage().get(), heap.get());
  EXPECT_EQ(value.array.at(0).storage().get(), heap.get());
  expect_round_trip<boost::json::value>("[[1]]");
}

TEST(ToJson, WritesAnyInputRange) {
  const auto odd = std::views::iota(0, 5) | std::views::filter([](int number) { return number % 2 == 1; });
  EXPECT_EQ(to_json(odd), "[1,3]");
  EXPECT_EQ(to_json([]() -> std::generator<int> { co_yield 7; }()), "[7]");
}

TEST(ToJson, EscapesAnyString) {
  EXPECT_EQ(to_json("a"), R"("a")");
  EXPECT_EQ(to_json(std::array<const char*, 2>{"a", nullptr}), R"(["a",null])");
  EXPECT_EQ(to_json(std::string_view{}), R"("")");
  EXPECT_EQ(to_json("\"\\\n\0é😀"s), R"("\"\\\n\u0000é😀")");
  const std::string long_text(5000, '\1');
  EXPECT_EQ(from_json<std::string>(to_json(long_text)), long_text);
}

TEST(ToJson, ReplacesOnlyInvalidUtf8Bytes) {
  EXPECT_EQ(to_json("\xE9t\xE9"), "\"\uFFFDt\uFFFD\"");
  EXPECT_EQ(to_json("\xC0\x80"), "\"\uFFFD\uFFFD\"");
  EXPECT_EQ(to_json("\xED\xA0\x80"), "\"\uFFFD\uFFFD\uFFFD\"");
  EXPECT_EQ(to_json(boost::json::object{{"\xFF", "\xFF"}}), "{\"\uFFFD\":\"\uFFFD\"}");
}

TEST(ToJson, WritesNullForNanAndInfinity) {
  using limits = std::numeric_limits<double>;
  EXPECT_EQ(to_json(std::array{limits::quiet_NaN(), -limits::infinity()}), "[null,null]");
  EXPECT_EQ(to_json(boost::json::value(limits::infinity())), "null");
}

TEST(FromJson, KeepsTheDefaultOfAMissingOptional) {
  EXPECT_EQ(from_json<order>(R"({"title":"","items":[]})").limit, 20);
  EXPECT_EQ(from_json<order>(R"({"title":"","items":[],"limit":null})").limit, std::nullopt);
}

TEST(FromJson, RequiresNonOptionalMemberAndReplacesItsDefault) {
  struct defaults {
    std::vector<int> numbers{1, 2};
  };
  EXPECT_THAT(from_json<defaults>(R"({"numbers":[3]})").numbers, ElementsAre(3));
  EXPECT_EQ(get_json_error<defaults>("{}"), R"(field "numbers" is missing)");
}

TEST(FromJson, IgnoresByteOrderMarkAndUnknownKeys) {
  EXPECT_EQ(from_json<item>("\xEF\xBB\xBF"
                            R"( {"name":"a","other":[],"count":1,"name":"b"} )"),
            (item{"b", 1}));
}

TEST(FromJson, UsesOnlyTheLastOfDuplicateKeys) {
  struct nested {
    order inner{.limit = 5};
    std::map<std::string, order> map;
  };
  const std::string first = R"({"title":"a","items":[{"name":"","count":1}],"limit":1})";
  const std::string last = R"({"title":"b","items":[]})";
  EXPECT_EQ(
      to_json(from_json<nested>(std::format(R"({{"inner":{0},"inner":{1},"map":{{"k":{0},"k":{1}}}}})", first, last))),
      R"({"inner":{"title":"b","items":[],"limit":5},"map":{"k":{"title":"b","items":[],"limit":20}}})");
  EXPECT_EQ(get_json_error<nested>(std::format(R"({{"inner":{},"inner":{{"items":[]}}}})", first)),
            R"(field "inner.title" is missing)");
  EXPECT_EQ(from_json<item>(R"({"name":[{}],"count":256,"count":1,"name":"b"})"), (item{"b", 1}));
  using int_map = std::map<std::string, int>;
  EXPECT_EQ(to_json(from_json<int_map>(R"({"a":"x","b":null,"b":2,"\u0061":1})")), R"({"a":1,"b":2})");
  EXPECT_THAT(get_json_error<int_map>(R"({"a":"x","b":null,"a":1})"), testing::StartsWith(R"(field "b" must be)"));
  const auto* text = R"({"b":[1],"a":2,"b":3})";
  EXPECT_EQ(to_json(from_json<boost::json::value>(text)), R"({"b":3,"a":2})");
  EXPECT_EQ(to_json(from_json<std::multimap<std::string, boost::json::value>>(text)), R"({"a":2,"b":3})");
  EXPECT_EQ((from_json<std::flat_map<std::string, int>>(R"({"b":1,"a":2,"b":3})").values()), (std::vector{2, 3}));
}

TEST(FromJson, ReadsFlatSetsAndEnumsOfAnyUnderlyingType) {
  enum class toggle : bool { off, on };
  EXPECT_THAT(from_json<std::flat_set<int>>("[3,1,3,2]"), ElementsAre(1, 2, 3));
  EXPECT_EQ(from_json<toggle>("true"), toggle::on);
  EXPECT_EQ(get_json_error<colour>("256"), "the body must be an integer from 0 to 255");
}

TEST(FromJson, ReportsTheFirstErrorInDeclarationOrder) {
  EXPECT_EQ(get_json_error<order>(R"({"limit":"x","items":0})"), R"(field "title" is missing)");
  EXPECT_EQ(get_json_error<order>(R"({"limit":"x","items":0,"title":""})"), R"(field "items" must be an array)");
  EXPECT_EQ((get_json_error<std::array<int, 2>>(R"(["x",1,2])")), "the body must be an array of length 2");
  EXPECT_EQ(get_json_error<std::set<bool>>(R"([true,"a\nb",[0]])"), R"(field "[1]" must be true or false)");
}

TEST(FromJson, ReplacesLoneSurrogates) {
  for (const auto& [text, expected] : std::vector<std::pair<std::string, std::string>>{
           {R"("hi \ud83d")", "hi \uFFFD"},
           {R"("\uDE00\ud83d\ud83d\ude00\ud83d\n\ud83d\u0041")", "\uFFFD\uFFFD😀\uFFFD\n\uFFFDA"},
           {R"("\\ud83d\\\ud83d")", "\\ud83d\\\uFFFD"},
       }) {
    EXPECT_EQ(from_json<std::string>(text), expected);
  }
  EXPECT_EQ(to_json(from_json<boost::json::value>(R"({"\ud800":[0.1,"\udfff",-25]})")),
            to_json(from_json<boost::json::value>(R"({"\ufffd":[0.1,"\ufffd",-25]})")));
  EXPECT_EQ(get_json_error<tree>(R"(["\ud800",?])"), "the body is not valid JSON: syntax error at byte 10");
  EXPECT_EQ(get_json_error<tree>(R"({} \ud800)"), "the body is not valid JSON: extra data at byte 3");
  EXPECT_EQ(get_json_error<tree>(R"("\ud800)"), "the body is not valid JSON: incomplete JSON at byte 7");
}

TEST(FromJson, TellsLoneSurrogatesFromEscapedBackslashesAtAnyOffset) {
  for (std::size_t size = 0; size < 40; ++size) {
    const std::string padding(size, 'a');
    EXPECT_EQ(from_json<std::string>(R"("\n)" + padding + R"(\\ud83d\\\uD83d\ud83d\ude00\\\\ud800)" + padding + '"'),
              '\n' + padding + "\\ud83d\\\uFFFD😀\\\\ud800" + padding);
  }
}

TEST(FromJson, JoinsStringsThatTheParserSplitsAtAnyOffset) {
  for (std::size_t size = 4070; size < 4110; ++size) {
    for (const std::string prefix : {"", "\\t"}) {
      const std::string padding(size, 'x');
      const auto text = std::format(R"(["{0}{1}é\ud800é{1}\udc00","{0}{1}😀","\ud800"])", prefix, padding);
      const std::string start = (prefix.empty() ? "" : "\t") + padding;
      ASSERT_TRUE(from_json<std::vector<std::string>>(text) ==
                  (std::vector<std::string>{std::format("{}é\uFFFDé{}\uFFFD", start, padding), start + "😀", "\uFFFD"}))
          << size;
    }
  }
}

TEST(FromJson, NamesTheFieldAndTheExpectedType) {
  EXPECT_EQ(get_json_error<order>(R"({"items":[]})"), R"(field "title" is missing)");
  EXPECT_EQ(get_json_error<order>(R"({"title":null})"), R"(field "title" must be a string)");
  EXPECT_EQ(get_json_error<order>(R"({"title":"","items":{}})"), R"(field "items" must be an array)");
  EXPECT_EQ(get_json_error<order>(R"({"title":"","items":[{"name":"","count":1},{"name":"","count":256}]})"),
            R"(field "items[1].count" must be an integer from 0 to 255)");
  EXPECT_EQ(get_json_error<order>("[]"), "the body must be an object");
  EXPECT_EQ(get_json_error<std::vector<bool>>("[0]"), R"(field "[0]" must be true or false)");
  EXPECT_EQ((get_json_error<std::array<int, 2>>("[1]")), "the body must be an array of length 2");
  EXPECT_EQ(get_json_error<double>(R"("1")"), "the body must be a number");
  EXPECT_EQ(get_json_error<std::nullptr_t>("0"), "the body must be null");
}

TEST(FromJson, TruncatesLongKeyInErrorMessage) {
  EXPECT_EQ((get_json_error<std::map<std::string, bool>>("{\"" + std::string(1000, 'k') + "\":0}")),
            "field \"" + std::string(64, 'k') + "\" must be true or false");
}

TEST(FromJson, ReportsTheOffsetOfASyntaxError) {
  EXPECT_EQ(get_json_error<tree>(""), "the body is empty");
  EXPECT_EQ(get_json_error<tree>("[1,?]"), "the body is not valid JSON: syntax error at byte 3");
  EXPECT_EQ(get_json_error<tree>("[1,"), "the body is not valid JSON: incomplete JSON at byte 3");
  EXPECT_EQ(get_json_error<tree>("{} {}"), "the body is not valid JSON: extra data at byte 3");
  EXPECT_THAT(get_json_error<std::string>("\"\xFF\""), testing::StartsWith("the body is not valid JSON"));
}

TEST(FromJson, RejectsNestingBeyondMaxDepth) {
  EXPECT_EQ(get_json_error<boost::json::value>("[[]]", 2), "accepted");
  EXPECT_EQ(get_json_error<boost::json::value>("[[[]]]", 2), "JSON is nested deeper than 2 levels");
  EXPECT_EQ(get_json_error<tree>(std::string(100'000, '[')), "JSON is nested deeper than 32 levels");
}

TEST(FromJson, AcceptsOnlyExactIntegersInRange) {
  EXPECT_THAT(from_json<std::vector<unsigned>>("[3.0,1e3,-0]"), ElementsAre(3, 1000, 0));
  expect_round_trip<std::vector<std::int64_t>>("[-9223372036854775808,9223372036854775807]");
  expect_round_trip<std::uint64_t>("18446744073709551615");
  for (const auto* text :
       {"3.5", "1e999", "true", "9223372036854775808", "-9223372036854775809", "9007199254740993.0"}) {
    EXPECT_THAT(get_json_error<std::int64_t>(text), testing::HasSubstr("must be an integer")) << text;
  }
  EXPECT_NE(get_json_error<std::uint64_t>("-1"), "accepted");
  EXPECT_NE(get_json_error<std::uint64_t>("18446744073709551616"), "accepted");
  EXPECT_EQ(get_json_error<std::int8_t>("-129"), "the body must be an integer from -128 to 127");
}

TEST(FromJson, AcceptsOnlyFiniteNumbers) {
  expect_round_trip<std::vector<double>>("[1.7976931348623157e+308,5e-324,-0,0.30000000000000004]");
  expect_round_trip<float>("3.4028235e+38");
  EXPECT_EQ(from_json<double>("1e-999"), 0.0);
  EXPECT_EQ(get_json_error<double>("-1e999"), "the body must be a number of smaller magnitude");
  EXPECT_EQ(get_json_error<float>("1e39"), "the body must be a number of smaller magnitude");
}

TEST(Json, RoundTripsArbitraryStructValues) {
  check_property([](std::int64_t small, std::uint64_t large, const std::vector<int>& list, const std::string& bytes) {
    const auto real = std::bit_cast<double>(*rc::gen::resize(rc::kNominalSize, rc::gen::arbitrary<std::uint64_t>()));
    RC_PRE(std::isfinite(real));
    // Any bytes must give valid JSON, and the repaired text must then survive unchanged.
    const auto key = from_json<std::string>(to_json(bytes));
    const auto flag = *rc::gen::element<std::optional<bool>>(std::nullopt, false, true);
    const sample value{small, large, real, flag, {{key, list}}};
    RC_ASSERT(from_json<sample>(to_json(value)) == value);
  });
}

}  // namespace
}  // namespace lastcall
