#include <limits>

#include "service/settings/resolve_settings.hpp"
#include "service/settings_fixture.hpp"

namespace lastcall::testing {
namespace {

TEST_F(Settings, PreferFlagToVariableAndVariableToField) {
  EXPECT_EQ(make_service({}, {{"PORT", ""}}, {.port = 1}).settings().port, 1);
  EXPECT_EQ(make_service({}, {{"PORT", "2"}}, {.port = 1}).settings().port, 2);
  EXPECT_EQ(make_service({"--port", "9", "--port=3"}, {{"PORT", "unreadable"}}, {.port = 1}).settings().port, 3);
}

TEST_F(Settings, DeriveDefaultsFromPlatformAndGrace) {
  const auto get_stop_settings = [](const service& app) {
    const settings& resolved = app.settings();
    return std::tuple{*resolved.host, *resolved.grace, *resolved.lame_duck, *resolved.cleanup};
  };
  constexpr std::pair cluster{"KUBERNETES_SERVICE_HOST", "cluster"};
  EXPECT_EQ(get_stop_settings(make_service({})), std::tuple("127.0.0.1", 10s, 0s, 2s));
  EXPECT_EQ(get_stop_settings(make_service({}, {cluster})), std::tuple("*", 25s, 5s, 5s));
  EXPECT_EQ(get_stop_settings(make_service({"--grace-ms=1000"}, {cluster})), std::tuple("*", 1s, 200ms, 200ms));
  EXPECT_EQ(make_service({}, {cluster, {"ADMIN_PORT", "tcp://admin:80"}}, {.admin_port = 9}).settings().admin_port, 9);
}

TEST_F(Settings, SelectAdaptiveLameDuckByKeywordOrPlatform) {
  const auto get_lame_duck = [](const service& app) {
    return std::tuple{app.settings().adaptive_lame_duck, *app.settings().lame_duck};
  };
  constexpr std::pair cluster{"KUBERNETES_SERVICE_HOST", "cluster"};
  EXPECT_EQ(get_lame_duck(make_service({}, {cluster})), std::tuple(true, 5s));
  EXPECT_EQ(get_lame_duck(make_service({}, {cluster, {"LASTCALL_WORKER", "0"}})), std::tuple(false, 0s));
  EXPECT_EQ(get_lame_duck(make_service({"--lame-duck-ms=Auto"}, {}, {.lame_duck = 1s})), std::tuple(true, 5s));
  EXPECT_EQ(get_lame_duck(make_service({"--lame-duck-ms=5s"}, {cluster})), std::tuple(false, 5s));
  EXPECT_EQ(get_lame_duck(make_service({}, {cluster}, {.lame_duck = 1s})), std::tuple(false, 1s));
  EXPECT_EQ(get_lame_duck(make_service({}, {}, {.lame_duck = 7s, .adaptive_lame_duck = true})), std::tuple(true, 7s));
}

TEST_F(Settings, SplitListsAtCommasAndWhitespace) {
  EXPECT_THAT(make_service({}, {{"TRUSTED_PROXIES", "10.0.0.0/8, ::1\r\nunix,"}}).settings().trusted_proxies,
              ElementsAre("10.0.0.0/8", "::1", "unix"));
  EXPECT_THAT(make_service({"--trusted-proxies=off"}, {}, {.trusted_proxies = {"private"}}).settings().trusted_proxies,
              IsEmpty());
}

TEST_F(Settings, ReportMalformedAndRepeatedNames) {
  service& app = make_service({});
  EXPECT_EQ(app.setting("PORT", 1, ""), 1);
  EXPECT_EQ(app.required_setting("lower-case", ""), "");
  EXPECT_THAT(get_start_error(app),
              ::testing::AllOf(HasSubstr("PORT is declared twice"), HasSubstr("\"lower-case\" must")));
}

TEST_F(Settings, PreferPrefixedVariableToUnprefixedVariableButNotToFlag) {
  EXPECT_EQ(make_service({}, {{"PORT", "invalid"}, {"LASTCALL_PORT", "2"}}).settings().port, 2);
  EXPECT_EQ(make_service({}, {{"PORT", "1"}, {"LASTCALL_PORT", " "}}).settings().port, 1);
  EXPECT_EQ(make_service({"--port=3"}, {{"LASTCALL_PORT", "2"}}).settings().port, 3);
  EXPECT_THAT(get_start_error(make_service({}, {{"LASTCALL_PORT", "http"}})), HasSubstr("LASTCALL_PORT must be"));
  EXPECT_EQ(
      make_service({}, {{"KUBERNETES_SERVICE_HOST", "cluster"}, {"LASTCALL_PORT", "tcp://lastcall:80"}, {"PORT", "1"}})
          .settings()
          .port,
      1);
}

TEST_F(Settings, IgnoreUnprefixedVariableWhenPrefixedOnly) {
  make_service({},
               {{"THREADS", "7"}, {"CHDIR", "/a"}, {"LASTCALL_LOG_LEVEL", "error"}, {"LASTCALL_PATHS", "'/x'\n\n/y"}});
  const std::array arguments{"program", "--header", "A: 1,2", "--header=[B]"};
  detail::setting_source source{static_cast<int>(arguments.size()), arguments.data()};
  source.ignore_unprefixed_variables({"THREADS", "LOG_LEVEL"});
  const settings resolved = resolve_settings({.threads = 3}, source);
  EXPECT_EQ(resolved.threads, 3);
  EXPECT_EQ(resolved.log_level, log_level::error);
  EXPECT_EQ(source.read<std::string>("CHDIR", "", "", {.prefixed_only = true}), std::nullopt);
  EXPECT_THAT(source.read_list("PATHS", ""), ::testing::ElementsAre("/x", "/y"));
  EXPECT_EQ(source.get_declarations().back().origin, detail::setting_origin::prefixed_variable);
  EXPECT_THAT(source.read_list("HEADER", ""), ::testing::ElementsAre("A: 1,2", "[B]"));
  EXPECT_EQ(source.get_declarations().back().origin, detail::setting_origin::flag);
  EXPECT_THAT(source.get_errors(), ::testing::IsEmpty());
}

TEST_F(Settings, AppearInHelpAllWhenShortHelpOmitsThem) {
  for (const std::string flag : {"--help", "--help-all"}) {
    const std::array arguments{"program", flag.c_str()};
    detail::setting_source source{static_cast<int>(arguments.size()), arguments.data()};
    (void)resolve_settings({}, source);
    source.limit_short_help({"PORT"});
    EXPECT_TRUE(source.is_help_requested());
    const std::string help = source.format_help("program");
    EXPECT_THAT(help, HasSubstr("Listening:\n"));
    EXPECT_THAT(help, HasSubstr("--port PORT"));
    EXPECT_EQ(help.contains("--max-streams"), flag == "--help-all");
    EXPECT_EQ(help.contains("--help-all"), flag == "--help");
  }
}

TEST_F(Settings, TakeHostAndGraceFromHostingPlatform) {
  for (const auto& [variables, expected_grace] : std::vector<std::pair<variable_list, duration>>{
           {{{"K_SERVICE", "app"}}, 9s},
           {{{"DYNO", "web.1"}}, 25s},
           {{{"RENDER", "true"}, {"KUBERNETES_SERVICE_HOST", "cluster"}}, 25s},
           {{{"FLY_APP_NAME", "app"}}, 4s}}) {
    const settings& resolved = make_service({}, variables).settings();
    EXPECT_EQ(std::tuple(*resolved.host, *resolved.grace, *resolved.lame_duck), std::tuple("*", expected_grace, 0s))
        << variables.front().first;
  }
  EXPECT_EQ(make_service({}, {{"RENDER", "svg"}, {"DYNO", ""}}).settings().host, "127.0.0.1");
  EXPECT_EQ(make_service({}, {{"FLY_APP_NAME", "app"}, {"GRACE_MS", "1m"}}).settings().grace, 1min);
}

TEST_F(Settings, OverrideFieldsWithKeywords) {
  const settings& resolved = make_service({"--admin-port=off", "--termination-log", "OFF", "--idle-grace-ms=auto",
                                           "--blocking-queue=auto", "--max-body-bytes=off", "--max-target-bytes=off"},
                                          {},
                                          {.admin_port = 9,
                                           .blocking = {.threads = 1, .queue = 2},
                                           .limits = {.idle_grace = 1s},
                                           .termination_log = "/report"})
                                 .settings();
  EXPECT_EQ(resolved.admin_port, std::nullopt);
  EXPECT_EQ(resolved.termination_log, "");
  EXPECT_EQ(resolved.limits.idle_grace, std::nullopt);
  EXPECT_EQ(resolved.blocking.queue, automatic_queue);
  EXPECT_EQ(resolved.limits.max_body_bytes, std::numeric_limits<std::size_t>::max());
  EXPECT_EQ(resolved.limits.max_target_bytes, 16 << 20);
  EXPECT_EQ(resolved.limits.max_header_bytes, 16 << 20);
  EXPECT_EQ(make_service({"--max-target-bytes=off", "--max-header-bytes=32k"}).settings().limits.max_header_bytes,
            32 << 10);
}

TEST_F(Settings, AcceptCommonSpellings) {
  const settings& resolved = make_service({}, {{"LOG_LEVEL", "WARN"},
                                               {"LOG_FORMAT", "pretty"},
                                               {"ACCESS_LOG", "Yes"},
                                               {"GRACE_MS", "1m30s"},
                                               {"MAX_HEADER_BYTES", "512k"},
                                               {"MAX_BODY_BYTES", "1.5G"},
                                               {"MAX_CONNECTIONS", "1e+06"},
                                               {"BLOCKING_QUEUE", "2k"},
                                               {"TERMINATION_LOG", " \"/a b\"\r"}})
                                 .settings();
  EXPECT_EQ(resolved.log_level, log_level::warning);
  EXPECT_EQ(resolved.log_format, os::log_format::text);
  EXPECT_TRUE(resolved.access_log);
  EXPECT_EQ(resolved.grace, 90s);
  EXPECT_EQ(resolved.limits.max_header_bytes, 512 << 10);
  EXPECT_EQ(resolved.limits.max_body_bytes, 1536 << 20);
  EXPECT_EQ(resolved.limits.max_connections, 1'000'000);
  EXPECT_EQ(resolved.blocking.queue, 2000);
  EXPECT_EQ(resolved.termination_log, "/a b");
  EXPECT_EQ(make_service({"--log-level=debug"}, {}, {.log_level = log_level::error}).settings().log_level,
            log_level::debug);
}

TEST_F(Settings, AcceptEveryDefaultThatHelpShows) {
  detail::setting_source defaults;
  (void)resolve_settings({}, defaults);
  for (const auto& setting : defaults.get_declarations()) {
    const std::string padded = std::format(" \"{}\"\r", setting.default_text);
    make_service({}, {{setting.name.c_str(), padded.c_str()}});
    const std::array arguments{"program"};
    detail::setting_source source{1, arguments.data()};
    const settings resolved = resolve_settings({}, source);
    EXPECT_THAT(source.get_errors(), ::testing::IsEmpty()) << setting.name;
    // With `resolved` as the fields, the help shows the resolved values as the defaults.
    detail::setting_source resolved_values;
    (void)resolve_settings(resolved, resolved_values);
    EXPECT_EQ(resolved_values.format_help("program"), defaults.format_help("program")) << setting.name;
  }
  make_service({});  // The fixture refers to the last name, which `defaults` owns.
}

TEST_F(Settings, AcceptQuotesWhitespaceAndUnits) {
  const settings& resolved = make_service({}, {{"PORT", " 8080\r"},
                                               {"HOST", "\"[::1]\""},
                                               {"GRACE_MS", "1.5 min"},
                                               {"LAME_DUCK_MS", "'5s'"},
                                               {"START_TIMEOUT_MS", "1e+06"},
                                               {"MAX_BODY_BYTES", "10Mi"},
                                               {"MAX_HEADER_BYTES", "8 kB"},
                                               {"DRAIN_POLICY", "Reject"}})
                                 .settings();
  EXPECT_EQ(resolved.port, 8080);
  EXPECT_EQ(resolved.host, "[::1]");
  EXPECT_EQ(resolved.grace, 90s);
  EXPECT_EQ(resolved.lame_duck, 5s);
  EXPECT_EQ(resolved.start_timeout, 1000s);
  EXPECT_EQ(resolved.limits.max_body_bytes, 10 << 20);
  EXPECT_EQ(resolved.limits.max_header_bytes, 8000);
  EXPECT_EQ(resolved.drain, drain::reject);
}

TEST_F(Settings, ReportInvalidAndContradictoryValuesByName) {
  for (const auto& [flags, expected_error] : std::vector<std::pair<std::vector<const char*>, std::string>>{
           {{"--port=65536"}, R"(--port must be an integer from 0 to 65535, not "65536")"},
           {{"--port"}, "--port"},
           {{"--host=localhost:80"}, "--host must be an IP address with no port"},
           {{"--grace-ms=10,000"}, "--grace-ms must be a duration"},
           {{"--grace-ms=30"}, "GRACE_MS must be at least 100ms, not 30ms"},
           {{"--lame-duck-ms=8s"},
            "GRACE_MS (10000ms) must be more than LAME_DUCK_MS (8000ms) and CLEANUP_MS (2000ms)"},
           {{"--max-body-bytes=10X"}, "--max-body-bytes must be a size"},
           {{"--drain-policy=drop"}, "--drain-policy must be one of finish, reject, cancel"},
           {{"--port=80", "--admin-port=80"}, "ADMIN_PORT must differ from PORT"},
           {{"--lame-duck-ms=soon"}, "--lame-duck-ms must be a duration"},
           {{"--trusted-proxies=10.0.0.0/8,10.0.0.0/40"}, R"(TRUSTED_PROXIES: "10.0.0.0/40" is not an IP address)"},
           {{"--extra-listeners=ftp://:21"}, R"(EXTRA_LISTENERS: "ftp://:21")"},
           {{"serve"}, R"("serve" is not an option)"},
       }) {
    EXPECT_THAT(get_start_error(make_service(flags)), HasSubstr(expected_error));
  }
  EXPECT_THAT(get_start_error(make_service({}, {}, {.host = "example"})), HasSubstr("HOST must be"));
}

TEST_F(Settings, IncludeUserDefinedSettings) {
  service& app = make_service({"--verbose", "--offset", "-3", "--pool-size=4"},
                              {{"POOL_SIZE", "9"}, {"TOKEN", " \"verbatim\" "}, {"RETRY", "2s"}});
  EXPECT_EQ(app.setting("POOL_SIZE", 1, ""), 4);
  EXPECT_EQ(app.setting("OFFSET", 0, ""), -3);
  EXPECT_EQ(app.setting("VERBOSE", false, ""), true);
  EXPECT_EQ(app.setting("RETRY", 1ms, ""), 2000ms);
  EXPECT_EQ(app.setting("REGION", "north", ""), "north");
  EXPECT_EQ(app.required_setting("TOKEN", ""), " \"verbatim\" ");
  (void)app.required_setting("DATABASE_URL", "URL of the database");
  EXPECT_EQ(get_start_error(app), "DATABASE_URL (or --database-url) is required: URL of the database");
}

TEST_F(Settings, OmitsInvalidValueOfSecretFromError) {
  service& app = make_service({}, {{"API_KEY", "hunter2"}});
  (void)app.setting("API_KEY", 0, "");
  const std::string message = get_start_error(app);
  EXPECT_TRUE(message.starts_with("API_KEY must be") && !message.contains("hunter2")) << message;
}

}  // namespace
}  // namespace lastcall::testing
