#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>

#include <gmock/gmock.h>

#include "os/descriptor.hpp"

namespace lastcall::os {

using namespace std::chrono_literals;

struct test_pipe {
  test_pipe() {
    std::array<int, 2> ends{};
    check_syscall(::pipe2(ends.data(), O_CLOEXEC), "pipe");
    reader = descriptor{ends[0]};
    writer = descriptor{ends[1]};
  }

  /// Fills the pipe, so that the next write blocks. Returns the number of bytes written.
  std::size_t fill() const {
    const std::string filler(check_syscall(::fcntl(writer.get(), F_GETPIPE_SZ), "pipe size"), '\n');
    return ::write(writer.get(), filler.data(), filler.size());
  }

  [[nodiscard]] std::string read_until(std::string_view suffix) const {
    std::string text;
    std::array<char, 4096> buffer{};
    while (!text.ends_with(suffix)) {
      text.append(buffer.data(),
                  check_syscall(static_cast<int>(::read(reader.get(), buffer.data(), buffer.size())), "read"));
    }
    return text;
  }

  descriptor reader;
  descriptor writer;
};

struct temporary_directory {
  temporary_directory() {
    std::string name = std::filesystem::temp_directory_path() / "lastcall-XXXXXX";
    check_syscall(::mkdtemp(name.data()) == nullptr ? -1 : 0, "mkdtemp");
    path = name;
  }
  temporary_directory(const temporary_directory&) = delete;
  temporary_directory& operator=(const temporary_directory&) = delete;
  ~temporary_directory() { std::filesystem::remove_all(path); }

  void write(const std::string& file, const std::string& text) const {
    std::filesystem::create_directories((path / file).parent_path());
    std::ofstream{path / file} << text;
  }

  std::filesystem::path path;
};

/// Runs each death test in a new process, because these tests start threads and change global state.
class death_test_fixture : public testing::Test {
 protected:
  death_test_fixture() { GTEST_FLAG_SET(death_test_style, "threadsafe"); }
};

// NOLINTBEGIN(readability-identifier-naming): these are the names of test suites.
using CrashLogDeathTest = death_test_fixture;
using LogDeliveryDeathTest = death_test_fixture;
using LogWriterDeathTest = death_test_fixture;
using StopSignalsDeathTest = death_test_fixture;
using WatchdogDeathTest = death_test_fixture;
// NOLINTEND(readability-identifier-naming)

}  // namespace lastcall::os
