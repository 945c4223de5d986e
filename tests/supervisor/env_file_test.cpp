#include "supervisor/env_file.hpp"

#include <gmock/gmock.h>

namespace lastcall::cli {
namespace {

std::optional<std::string> find_test_variable(const std::string& name) {
  if (name == "HOME") return "/home/app";
  if (name == "EMPTY") return "";
  return std::nullopt;
}

std::expected<env_variables, std::string> parse_test_env(std::string_view bytes) {
  return parse_env_file(bytes, ".env", find_test_variable);
}

TEST(EnvFile, ParsesEachFormOfValue) {
  for (const auto& [text, expected] : std::vector<std::pair<std::string, std::string>>{
           {"A=1", "1"},
           {"\n# comment\n  export\tA = two words  # comment\n\n", "two words"},
           {"A=1\nA=2\nexport A\n", "2"},
           {"A=", ""},
           {"A= # comment", ""},
           {"A=#fff", "#fff"},
           {"A=postgres://u:p#w@h/d?x=y", "postgres://u:p#w@h/d?x=y"},
           {"A=it's", "it's"},
           {R"(A=C:\new\dir)", R"(C:\new\dir)"},
           {R"(A={"k": "v"})", R"({"k": "v"})"},
           {R"(A=' $HOME \n # "' # comment)", R"( $HOME \n # ")"},
           {R"(A="a\n\t\"\\\$HOME\d")", "a\n\t\"\\$HOME\\d"},
           {"A=\"one\r\n# two\r\n\"\r\n", "one\n# two\n"},
           {"A='one\ntwo'", "one\ntwo"},
           {"A=\"one \\\ntwo\"", "one two"},
           {"B=b\nA=${B}-$B.\"$HOME\"", "b-b.\"/home/app\""},
           {"HOME=/srv\nA=\"${HOME}/x\"", "/srv/x"},
           {"A=${UNSET:-a}${EMPTY:-b}${EMPTY-c}${UNSET-$HOME}", "ab/home/app"},
           {R"(A=$5 \$HOME $)", "$5 $HOME $"},
       }) {
    const auto variables = parse_test_env(text);
    ASSERT_TRUE(variables) << text << ": " << variables.error();
    EXPECT_EQ(variables->at("A"), expected) << text;
  }
}

TEST(EnvFile, DecodesByteOrderMarksAndLineEndings) {
  const env_variables expected{{"A", "é😀"}, {"B", "2"}};
  EXPECT_EQ(parse_test_env("\uFEFFA=é😀\r\nB=2\r\n"), expected);
  EXPECT_EQ(parse_test_env("A=é😀\rB=2\r"), expected);
  std::string little_endian;
  std::string big_endian;
  for (const unsigned unit : std::u16string_view{u"\uFEFFA=é😀\r\nB=2\r\n"}) {
    const auto high = static_cast<char>(unit >> 8U);
    const auto low = static_cast<char>(unit & 0xFFU);
    little_endian += {low, high};
    big_endian += {high, low};
  }
  EXPECT_EQ(parse_test_env(little_endian), expected);
  EXPECT_EQ(parse_test_env(big_endian), expected);
  EXPECT_EQ(parse_test_env(little_endian.substr(0, 10)).error(), ".env:1: the file is not valid UTF-16");
}

TEST(EnvFile, ReportsLineAndCauseButNoValue) {
  for (const auto& [line, cause] : std::vector<std::pair<std::string, std::string>>{
           {"secret", "expected NAME=value"},
           {"A: secret", "expected NAME=value"},
           {"=secret", "expected NAME=value"},
           {"A=\"secret\nB=1", "no closing quote"},
           {"A=\"secret\\", "no closing quote"},
           {"A='secret'secret", "text follows the closing quote"},
           {"A=“secret”", "typographic quote"},
           {"A=`secret`", "backtick"},
           {"A=secret\\\nB=1", "final backslash"},
           {"A=pa$secret", "not set"},
           {"A=${secret}", "not set"},
           {"A=${secret", "expected ${NAME}"},
           {"A=$(secret)", "is not run"},
           {std::string{"A=secret"} + '\0', "NUL byte"},
           {"A=" + std::string(200'000, 'x'), "128 KiB"},
       }) {
    const auto result = parse_test_env("FIRST='1\r\n2'\r\n" + line);
    ASSERT_FALSE(result) << line;
    EXPECT_THAT(result.error(), ::testing::StartsWith(".env:3: "));
    EXPECT_THAT(result.error(), ::testing::HasSubstr(cause));
    EXPECT_THAT(result.error(), ::testing::Not(::testing::HasSubstr("secret")));
  }
}

TEST(EnvFile, RejectsExponentialExpansion) {
  std::string text = "A=x\n";
  for (int count = 0; count < 64; ++count) text += "A=$A$A\n";
  EXPECT_THAT(parse_test_env(text).error(), ::testing::HasSubstr("128 KiB"));
}

TEST(EnvFile, ReportsUnreadablePath) {
  EXPECT_EQ(read_env_file("/no/such/.env", find_test_variable).error(), "/no/such/.env: No such file or directory");
  EXPECT_EQ(read_env_file("/", find_test_variable).error(), "/: not a regular file");
}

}  // namespace
}  // namespace lastcall::cli
