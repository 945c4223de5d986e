// `service::run`: the process-wide setup that `start` and `wait` leave to a program that embeds a service.

#include <cstdio>
#include <print>

#include <lastcall/os/whole_process.hpp>

#include "os/limits/allocator.hpp"
#include "os/limits/capacity.hpp"
#include "os/log/termination_log.hpp"
#include "service/runtime.hpp"

namespace lastcall {

int service::run() {
  const detail::setting_source& source = runtime_->get_setting_source();
  if (source.is_help_requested()) {
    std::print("{}", source.format_help(runtime_->get_name()));
    return 0;
  }
  if (const auto errors = runtime_->get_startup_errors(); !errors.empty()) {
    for (const std::string& error : errors) std::println(stderr, "{}: {}", runtime_->get_name(), error);
    return 2;
  }

  os::log_writer& writer = runtime_->get_log_writer();
  os::whole_process process{runtime_->get_lifecycle(), writer, settings().log_format};
  os::raise_descriptor_limit();
  os::tune_allocator();

  runtime_->connect_to_manager();
  runtime_->launch();
  const report stop_report = wait();
  if (runtime_->get_lifecycle().get_succession() != succession::successor) {
    log_record record = stop_report.to_log();
    // If the log's reader has exited, only the termination log can still report the number of dropped lines.
    if (const auto dropped_count = writer.get_dropped_count(); dropped_count > 0) {
      record.fields.emplace_back("log_lines_dropped", dropped_count);
    }
    os::append_to_termination_log(settings().termination_log.value(), record);
  }
  return process.wait();
}

}  // namespace lastcall
