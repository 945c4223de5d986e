#include <utility>

#include <lastcall/core/log.hpp>

namespace lastcall {

void logger::write(log_record record) const {
  sink_(std::move(record));
}

void logger::debug(std::string message, log_fields fields) const {
  write({log_level::debug, std::move(message), std::move(fields)});
}

void logger::info(std::string message, log_fields fields) const {
  write({log_level::info, std::move(message), std::move(fields)});
}

void logger::warning(std::string message, log_fields fields) const {
  write({log_level::warning, std::move(message), std::move(fields)});
}

void logger::error(std::string message, log_fields fields) const {
  write({log_level::error, std::move(message), std::move(fields)});
}

}  // namespace lastcall
