#include "os/process/process_handle.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <filesystem>
#include <format>
#include <ranges>
#include <string>
#include <string_view>
#include <system_error>

#include <lastcall/core/from_text.hpp>

namespace lastcall::os {
namespace {

std::atomic<rlim_t> open_pidfd_count{0};

descriptor open_pidfd_within_quota(pid_t id) noexcept {
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0 || open_pidfd_count >= limit.rlim_cur / 32) return {};
  descriptor pidfd{static_cast<int>(::syscall(SYS_pidfd_open, id, 0))};
  if (pidfd) ++open_pidfd_count;
  return pidfd;
}

/// Returns the content of the file `path`, or an empty string after an error.
std::string read_small_proc_file(const std::string& path) {
  const descriptor file{::open(path.c_str(), O_RDONLY | O_CLOEXEC)};
  std::string text;
  std::array<char, 2048> buffer{};
  for (ssize_t size = 0; (size = ::read(file.get(), buffer.data(), buffer.size())) > 0;) {
    text.append(buffer.data(), static_cast<std::size_t>(size));
  }
  return text;
}

std::optional<process_state> read_process_state(pid_t id) {
  // The field numbers are those of proc_pid_stat(5), and the flags are PF_EXITING and PF_FORKNOEXEC.
  constexpr int flags_field = 9;
  constexpr int start_time_field = 22;
  constexpr int exit_code_field = 52;
  constexpr std::uint64_t exiting_flag = 0x4;
  constexpr std::uint64_t fork_without_exec_flag = 0x40;

  const std::string text = read_small_proc_file(std::format("/proc/{}/stat", id));
  const std::size_t name_end = text.rfind(") ");
  if (name_end == std::string::npos) return std::nullopt;
  std::string_view fields = std::string_view{text}.substr(name_end + 2);
  if (fields.ends_with('\n')) fields.remove_suffix(1);

  process_state state;
  std::uint64_t flags = 0;
  int field_number = 3;
  for (const auto field : std::views::split(fields, ' ')) {
    const auto parse_field = [&field] { return from_text<std::uint64_t>::parse(std::string_view{field}).value_or(0); };
    if (field_number == flags_field) flags = parse_field();
    if (field_number == start_time_field) state.start_time = parse_field();
    if (field_number == exit_code_field && (flags & exiting_flag) != 0) {
      state.wait_status = static_cast<int>(parse_field());
    }
    ++field_number;
  }
  state.is_fork_without_exec = (flags & fork_without_exec_flag) != 0;
  return state;
}

}  // namespace

process_handle::process_handle(pid_t id)
    : id_{id},
      pidfd_{open_pidfd_within_quota(id)},
      start_time_{read_process_state(id).transform([](const process_state& state) { return state.start_time; })} {}

process_handle::~process_handle() {
  if (pidfd_) --open_pidfd_count;
}

std::optional<process_state> process_handle::read_state() const {
  if (const auto state = read_process_state(id_)) return state->start_time == start_time_ ? state : std::nullopt;
  const bool is_reaped = ::kill(id_, 0) != 0 && errno == ESRCH;
  return is_reaped ? std::nullopt : std::optional{process_state{}};
}

std::optional<int> process_handle::get_reaped_status() const noexcept {
  // These are `pidfd_info`, PIDFD_INFO_EXIT and PIDFD_GET_INFO, which the headers before Linux 6.15 lack.
  struct exit_query {
    std::uint64_t mask = 0;
    std::array<std::uint32_t, 13> unused_fields{};
    std::int32_t exit_code = 0;
  };
  constexpr std::uint64_t exit_mask = 0x8;
  exit_query query{.mask = exit_mask};
  if (::ioctl(pidfd_.get(), _IOWR(0xFF, 11, exit_query), &query) != 0) return std::nullopt;
  return (query.mask & exit_mask) != 0 ? std::optional{query.exit_code} : std::nullopt;
}

std::vector<pid_t> process_handle::list_children() const {
  std::vector<pid_t> children;
  const std::string text = read_small_proc_file(std::format("/proc/{0}/task/{0}/children", id_));
  for (const auto field : std::views::split(text, ' ')) {
    if (const auto child = from_text<pid_t>::parse(std::string_view{field})) children.push_back(*child);
  }
  return children;
}

bool process_handle::holds_socket(std::uint64_t inode, std::size_t& remaining_count) const {
  const std::string expected_target = std::format("socket:[{}]", inode);
  std::error_code error;
  for (std::filesystem::directory_iterator next{std::format("/proc/{}/fd", id_), error};
       !error && next != end(next) && remaining_count > 0; next.increment(error)) {
    --remaining_count;
    std::error_code ignored;
    if (std::filesystem::read_symlink(next->path(), ignored).native() == expected_target) return true;
  }
  return false;
}

}  // namespace lastcall::os
