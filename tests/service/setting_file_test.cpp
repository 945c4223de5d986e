#include <sys/stat.h>

#include <array>
#include <fstream>
#include <string>
#include <string_view>

#include "service/settings/resolve_settings.hpp"
#include "service/settings_fixture.hpp"
#include "support/process.hpp"

namespace lastcall::testing {
namespace {

class SettingFile : public Settings {
 protected:
  /// Returns the path of a file that contains `bytes`.
  const char* write_file(std::string_view bytes) {
    std::ofstream{path_, std::ios::binary} << bytes;
    return path_.c_str();
  }

  temporary_directory directory_;
  std::string path_ = directory_ / "secret";
};

TEST_F(SettingFile, OmitsByteOrderMarkAndFinalLineEndings) {
  using namespace std::string_view_literals;
  for (const std::string_view bytes :
       {" p\"w"sv, " p\"w\n"sv, " p\"w\r\n\r\n"sv, "\xEF\xBB\xBF p\"w\r\n"sv, "\xFF\xFE \0p\0\"\0w\0\r\0\n\0"sv}) {
    EXPECT_EQ(make_service({}, {{"TOKEN_FILE", write_file(bytes)}}).required_setting("TOKEN", ""), " p\"w");
  }
  EXPECT_EQ(make_service({}, {{"PEM_FILE", write_file("a\nb\n")}}).required_setting("PEM", ""), "a\nb");
}

TEST_F(SettingFile, HasPrecedenceOfItsVariable) {
  const char* const path = write_file(" 81\n");
  EXPECT_EQ(make_service({}, {{"PORT_FILE", path}, {"PORT", ""}}, {.port = 1}).settings().port, 81);
  EXPECT_EQ(make_service({}, {{"LASTCALL_PORT_FILE", path}, {"PORT", "2"}}).settings().port, 81);
  EXPECT_EQ(make_service({}, {{"PORT_FILE", path}, {"LASTCALL_PORT", "2"}}).settings().port, 2);
  EXPECT_EQ(make_service({"--port=3"}, {{"PORT_FILE", path}}).settings().port, 3);
  EXPECT_EQ(get_start_error(make_service({}, {{"PORT_FILE", path}, {"PORT", "2"}})),
            "PORT_FILE and PORT are both set; unset one of them");
}

TEST_F(SettingFile, NeverAppearsInErrors) {
  for (const char* variable : {"PORT_FILE", "THREADS_FILE", "LAME_DUCK_MS_FILE", "TRUSTED_PROXIES_FILE", "HOST_FILE",
                               "EXTRA_LISTENERS_FILE"}) {
    EXPECT_THAT(get_start_error(make_service({}, {{variable, write_file("987654")}})),
                ::testing::AllOf(HasSubstr("file"), Not(HasSubstr("987654"))));
  }
  EXPECT_THAT(get_start_error(make_service({}, {{"PORT_FILE", "hunter2"}})), Not(HasSubstr("hunter2")));
}

TEST_F(SettingFile, ReportsWhyItCannotBeUsed) {
  const auto get_error = [this](const char* path) {
    service& app = make_service({}, {{"TOKEN_FILE", path}});
    (void)app.required_setting("TOKEN", "");
    return get_start_error(app);
  };
  EXPECT_EQ(get_error("/no/such/file"), R"(TOKEN_FILE cannot be used: "/no/such/file": No such file or directory)");
  EXPECT_THAT(get_error("/"), HasSubstr("Is a directory"));
  EXPECT_THAT(get_error("/dev/zero"), HasSubstr("larger than 1 MiB"));
  EXPECT_THAT(get_error(write_file(" \r\n")), HasSubstr("is empty"));
  const std::string pipe_path = directory_ / "pipe";
  ASSERT_EQ(::mkfifo(pipe_path.c_str(), 0600), 0);
  EXPECT_THAT(get_error(pipe_path.c_str()), HasSubstr("is empty"));
}

TEST_F(SettingFile, IsNotReadForPathSetting) {
  EXPECT_EQ(make_service({}, {{"TLS_KEY_FILE", write_file("-----BEGIN")}}).settings().tls.key, path_);
}

TEST_F(SettingFile, YieldsToSettingOfSameName) {
  service& declared_first = make_service({"--port=0"}, {{"CONFIG_FILE", write_file("text")}});
  EXPECT_EQ(declared_first.setting("CONFIG_FILE", "", ""), path_);
  EXPECT_EQ(declared_first.setting("CONFIG", "default", ""), "default");

  service& declared_last = make_service({"--port=0"}, {{"CONFIG_FILE", path_.c_str()}});
  (void)declared_last.setting("CONFIG", "default", "");
  (void)declared_last.setting("CONFIG_FILE", "", "");
  EXPECT_THAT(get_start_error(declared_last), HasSubstr("CONFIG_FILE must be declared before CONFIG"));

  service& both_set = make_service({"--port=0", "--log-level=error"}, {{"ACCESS_LOG_FILE", write_file("log lines")}});
  EXPECT_EQ(both_set.setting("ACCESS_LOG_FILE", "", ""), path_);
  EXPECT_EQ(get_start_error(both_set), "none");
}

TEST_F(SettingFile, IsReadOnlyWithPrefixInSharedEnvironment) {
  make_service({}, {{"PORT_FILE", write_file("81")}, {"LASTCALL_THREADS_FILE", path_.c_str()}});
  const std::array arguments{"program"};
  detail::setting_source source{1, arguments.data()};
  source.ignore_unprefixed_variables({"THREADS"});
  const settings resolved = resolve_settings({}, source);
  EXPECT_EQ(resolved.port, 3000);
  EXPECT_EQ(resolved.threads, 81);
}

}  // namespace
}  // namespace lastcall::testing
