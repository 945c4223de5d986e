#include "os/log/termination_log.hpp"

#include <fcntl.h>

#include "os/descriptor.hpp"
#include "os/log/log_line.hpp"
#include "os/log/raw_output.hpp"

namespace lastcall::os {

void append_to_termination_log(const std::string& path, const log_record& record) {
  constexpr std::size_t max_bytes = 4096;
  const descriptor file{::open(path.c_str(), O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)};
  if (!file) return;
  // The format is text, because truncated JSON cannot be parsed.
  std::string line = format_log_line(record, log_format::text);
  if (line.size() > max_bytes) line = line.substr(0, max_bytes - 1) + '\n';
  write_all(file.get(), line);
}

}  // namespace lastcall::os
