#pragma once

#include <fstream>
#include <mutex>
#include <stdexcept>
#include <string>
#include <string_view>

/// An append-only file that records the order of events. With an empty `path`, it discards them.
class journal {
 public:
  explicit journal(const std::string& path) : file_{path.empty() ? "/dev/null" : path, std::ios::app} {
    if (!file_) throw std::runtime_error{"cannot write to " + path};
    append("open");
  }

  void append(std::string_view line) {
    const std::scoped_lock lock{mutex_};
    if (!(file_ << line << '\n' << std::flush)) throw std::runtime_error{"cannot write to the journal"};
  }

 private:
  std::mutex mutex_;
  std::ofstream file_;
};
