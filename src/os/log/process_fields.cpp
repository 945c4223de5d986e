#include "os/log/process_fields.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include <lastcall/core/from_text.hpp>

namespace lastcall::os {

std::optional<std::int64_t> get_process_generation() {
  static const std::optional<std::int64_t> generation = [] {
    const char* const text = std::getenv(generation_variable);  // NOLINT(concurrency-mt-unsafe)
    return from_text<std::int64_t>::parse(text != nullptr ? text : "");
  }();
  return generation;
}

void add_process_fields(log_fields& fields) {
  if (std::ranges::contains(fields, "generation", &log_field::key)) return;
  if (!std::ranges::contains(fields, "pid", &log_field::key)) fields.emplace_back("pid", ::getpid());
  if (const auto generation = get_process_generation()) fields.emplace_back("generation", *generation);
}

log_sink with_process_fields(log_sink sink) {
  (void)get_process_generation();  // The environment is read now, before other threads can modify it.
  return [destination = std::move(sink)](log_record record) {
    if (record.message != "request") add_process_fields(record.fields);
    destination(std::move(record));
  };
}

}  // namespace lastcall::os
