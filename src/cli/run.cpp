// `lastcall run`.

#include <memory>

#include "cli/run_settings.hpp"
#include "cli/settings_subcommand.hpp"
#include "cli/supervised_run.hpp"

namespace lastcall::cli {
namespace {

constexpr subcommand_info run_info{
    .name = "run",
    .operands = " [--proxy] -- PROGRAM [ARGUMENT...]",
    .summary = "Run a service, and replace it on SIGHUP, a crash or a hang, with no request lost to a restart",
    .footer = R"(The program gets its sockets through LISTEN_FDS and reports to NOTIFY_SOCKET, as under systemd.
Every Lastcall service does. It receives the specified options as environment variables.

With --proxy, the program can be any HTTP server that listens on the HOST and PORT of its environment.
{host} and {port} in its arguments are replaced by the same values. Lastcall serves the public port,
and sends the program its stop signal only after its last request has ended.

Examples:
  lastcall run --proxy --port 8080 --ready-path /healthz -- node server.js
  lastcall run --proxy --port 8080 --env-file .env -- gunicorn --bind {host}:{port} site.wsgi
  lastcall run --proxy --workers 4 --max-memory 512M --rollback-window 30s -- node server.js
  lastcall run --port 8080 --admin-port 9090 -- ./server
  lastcall run --stop-first --start-timeout-ms 10m -- ./model-server --weights model.bin
)",
    .accepts_program = true,
};

class run_command final : public settings_subcommand {
 public:
  run_command() : settings_subcommand{run_info} {}

  int run() override {
    return run_supervised(options_,
                          [this](const std::string& name) { return get_setting_source().get_variable(name); });
  }

 private:
  void read_settings(detail::setting_source& source, argument_span program) override {
    options_ = resolve_run_settings(source, program);
  }

  run_settings options_;
};

}  // namespace

std::unique_ptr<subcommand> make_run_command() {
  return std::make_unique<run_command>();
}

}  // namespace lastcall::cli
