#include "os/process/process_table.hpp"

#include <arpa/inet.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdint>
#include <filesystem>
#include <format>
#include <fstream>
#include <map>
#include <optional>
#include <sstream>
#include <string_view>

#include <lastcall/core/from_text.hpp>

namespace lastcall::os {
namespace {

std::vector<int> list_numeric_entries(const std::string& directory) {
  std::vector<int> numbers;
  std::error_code error;
  for (std::filesystem::directory_iterator next{directory, error}; !error && next != end(next); next.increment(error)) {
    if (const auto number = from_text<int>::parse(next->path().filename().native())) numbers.push_back(*number);
  }
  return numbers;
}

std::filesystem::path read_proc_link(const std::string& link) {
  std::error_code ignored;
  return std::filesystem::read_symlink(link, ignored);
}

struct proc_stat {
  process_entry entry;
  char state = 'X';
};

/// The state is `X` if the process or thread no longer exists.
proc_stat read_proc_stat(const std::string& directory, pid_t id) {
  std::string text;
  std::getline(std::ifstream{std::format("{}/{}/stat", directory, id)}, text, '\0');
  const std::size_t name_start = text.find('(') + 1;
  const std::size_t name_end = text.rfind(')');  // The name can contain parentheses.
  if (name_end == std::string::npos) return {};
  proc_stat result{.entry = {.id = id, .name = text.substr(name_start, name_end - name_start)}};
  std::istringstream{text.substr(name_end + 1)} >> result.state >> result.entry.parent >> result.entry.group;
  return result;
}

std::vector<process_entry> list_live_processes() {
  std::vector<process_entry> processes;
  for (const pid_t id : list_numeric_entries("/proc")) {
    auto [entry, state] = read_proc_stat("/proc", id);
    // A process whose main thread has exited shows as a zombie while its other threads run.
    const bool exited = state == 'X' || (state == 'Z' && get_thread_states(id).size() <= 1);
    if (!exited) processes.push_back(std::move(entry));
  }
  return processes;
}

/// Returns `roots`, then their descendants among `candidates` in breadth-first order.
std::vector<process_entry> append_descendants(std::vector<process_entry> roots,
                                              std::span<const process_entry> candidates) {
  std::multimap<pid_t, const process_entry*> by_parent;
  for (const process_entry& process : candidates) by_parent.emplace(process.parent, &process);
  for (std::size_t index = 0; index < roots.size(); ++index) {
    while (const auto child = by_parent.extract(roots[index].id)) roots.push_back(*child.mapped());
  }
  return roots;
}

/// Returns 0 if the process no longer exists.
std::uint64_t read_resident_bytes(pid_t process) {
  std::uint64_t virtual_page_count = 0;
  std::uint64_t resident_page_count = 0;
  std::ifstream{std::format("/proc/{}/statm", process)} >> virtual_page_count >> resident_page_count;
  return resident_page_count * static_cast<std::uint64_t>(::sysconf(_SC_PAGESIZE));
}

/// Returns the proportional set size, or nullopt if the kernel does not provide it or denies access.
std::optional<std::uint64_t> read_proportional_bytes(pid_t process) {
  std::ifstream summary{std::format("/proc/{}/smaps_rollup", process)};
  for (std::string token; summary >> token;) {
    if (std::uint64_t kibibytes = 0; token == "Pss:" && summary >> kibibytes) return kibibytes * 1024;
  }
  return std::nullopt;
}

/// The sum of the resident sizes would count the pages of a forking server once for each child, so this sums the
/// proportional sizes. Those also divide the pages that other programs use, so the largest resident size is the
/// minimum.
std::uint64_t measure_combined_memory(std::span<const pid_t> processes) {
  std::uint64_t max_resident_bytes = 0;
  std::uint64_t proportional_bytes = 0;
  for (const pid_t process : processes) {
    const std::uint64_t resident_bytes = read_resident_bytes(process);
    max_resident_bytes = std::max(max_resident_bytes, resident_bytes);
    if (processes.size() > 1) proportional_bytes += read_proportional_bytes(process).value_or(resident_bytes);
  }
  return std::max(max_resident_bytes, proportional_bytes);
}

/// Parses "0100007F:1F90", where each group of eight digits is a 32-bit word in host byte order.
address parse_proc_address(const std::string& text) {
  const std::size_t colon = text.find(':');
  std::array<std::uint32_t, 4> words{};
  for (std::size_t index = 0; index < colon / 8; ++index) {
    words.at(index) = static_cast<std::uint32_t>(std::stoul(text.substr(index * 8, 8), nullptr, 16));
  }
  std::array<char, INET6_ADDRSTRLEN> host{};
  ::inet_ntop(colon == 8 ? AF_INET : AF_INET6, words.data(), host.data(), host.size());
  const auto port = static_cast<std::uint16_t>(std::stoul(text.substr(colon + 1), nullptr, 16));
  return address::parse(host.data(), port).value();
}

/// The keys are the targets of the links in /proc/PID/fd.
std::map<std::string, address> read_tcp_listeners() {
  std::map<std::string, address> listeners;
  for (const char* path : {"/proc/net/tcp", "/proc/net/tcp6"}) {
    std::ifstream table{path};
    std::string line;
    std::getline(table, line);
    while (std::getline(table, line)) {
      std::array<std::string, 10> columns;
      std::istringstream row{line};
      for (std::string& column : columns) row >> column;
      if (columns[3] != "0A") break;  // Listeners come first, and the remaining table can be very long.
      listeners.emplace(std::format("socket:[{}]", columns[9]), parse_proc_address(columns[1]));
    }
  }
  return listeners;
}

}  // namespace

std::vector<process_entry> list_descendants(pid_t root) {
  auto processes = append_descendants({{.id = root}}, list_live_processes());
  processes.erase(processes.begin());
  return processes;
}

std::vector<process_entry> list_process_group(pid_t group) {
  auto processes = list_live_processes();
  std::erase_if(processes, [group](const process_entry& process) { return process.group != group; });
  return processes;
}

std::vector<process_entry> list_group_with_descendants(pid_t group) {
  auto processes = list_live_processes();
  const auto others =
      std::ranges::stable_partition(processes, [group](const process_entry& entry) { return entry.group == group; });
  return append_descendants({processes.begin(), others.begin()}, others);
}

std::vector<std::uint64_t> measure_session_memory(std::span<const pid_t> leaders) {
  std::map<pid_t, std::vector<pid_t>> members;
  for (const pid_t process : list_numeric_entries("/proc")) {
    // The session is 0 if its leader is outside this PID namespace.
    if (const pid_t session = ::getsid(process); session > 0) members[session].push_back(process);
  }
  std::vector<std::uint64_t> byte_counts;
  for (const pid_t leader : leaders) byte_counts.push_back(measure_combined_memory(members[leader]));
  return byte_counts;
}

std::string get_thread_states(pid_t process) {
  const std::string directory = std::format("/proc/{}/task", process);
  std::string states;
  for (const int thread : list_numeric_entries(directory)) states += read_proc_stat(directory, thread).state;
  return states;
}

std::string get_program_name(const process_entry& process) {
  return read_proc_link(std::format("/proc/{}/exe", process.id)).filename();
}

bool is_wrapper(const process_entry& process) {
  constexpr auto wrappers = std::to_array<std::string_view>(
      {"sh", "ash", "bash", "busybox", "dash", "fish", "ksh", "zsh", "go", "make", "npm", "npx", "pnpm", "uv", "yarn"});
  // A script has its own name and a shell as its program. npm's program is node, and its name is "npm start".
  return std::ranges::contains(wrappers, process.name.substr(0, process.name.find(' '))) ||
         std::ranges::contains(wrappers, get_program_name(process));
}

std::vector<listening_socket> list_listening_sockets(std::span<const process_entry> processes) {
  const auto listeners = read_tcp_listeners();
  std::vector<listening_socket> sockets;
  for (const process_entry& process : processes) {
    const std::string directory = std::format("/proc/{}/fd/", process.id);
    for (const int number : list_numeric_entries(directory)) {
      const auto match = listeners.find(read_proc_link(directory + std::to_string(number)));
      if (match != listeners.end()) sockets.push_back({.local_address = match->second, .owner = process});
    }
  }
  return sockets;
}

void kill_descendants() {
  // A process can fork between the listing and SIGKILL, so repeat until no child remains.
  for (pid_t reaped = 0; (reaped = ::waitpid(-1, nullptr, WNOHANG)) >= 0;) {
    if (reaped > 0) continue;
    const auto kill_is_denied = [](const process_entry& process) {
      return ::kill(process.id, SIGKILL) != 0 && errno == EPERM;
    };
    if (std::ranges::count_if(list_descendants(), kill_is_denied) > 0) return;
    ::waitpid(-1, nullptr, 0);
  }
}

}  // namespace lastcall::os
