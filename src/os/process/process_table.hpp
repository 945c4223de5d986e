#pragma once

// Queries of /proc. A process can exit at any time, so each result is a snapshot, and a read error only shortens it.
// Each list_ function reads one file for every process on the host: do not call them on a request path.

#include <sys/types.h>
#include <unistd.h>

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "os/net/address.hpp"

namespace lastcall::os {

struct process_entry {
  pid_t id = 0;
  pid_t parent = 0;
  pid_t group = 0;
  std::string name;
};

/// Returns the live descendants of `root`, each after its parent. Zombies and `root` itself are excluded.
std::vector<process_entry> list_descendants(pid_t root = ::getpid());

/// Returns the live members of process group `group`. Unlike `kill(-group, 0)`, it excludes zombies.
std::vector<process_entry> list_process_group(pid_t group);

/// Returns the live members of process group `group`, then their descendants in other groups.
std::vector<process_entry> list_group_with_descendants(pid_t group);

/// Returns, for each of `leaders`, the resident bytes of the processes in its session, which includes its process
/// group. Pages that several of them share count once.
std::vector<std::uint64_t> measure_session_memory(std::span<const pid_t> leaders);

/// Returns one state character for each thread, such as `R` for runnable and `T` for stopped.
std::string get_thread_states(pid_t process);

/// Returns the file name of the process's executable.
std::string get_program_name(const process_entry& process);

/// Returns true for a shell or a launcher such as npm, which runs a service and might not forward signals.
bool is_wrapper(const process_entry& process);

struct listening_socket {
  address local_address;
  process_entry owner;
};

/// Returns the listening TCP sockets of `processes`, in the same order.
std::vector<listening_socket> list_listening_sockets(std::span<const process_entry> processes);

/// Kills and reaps every descendant of this process, which must be their subreaper.
void kill_descendants();

}  // namespace lastcall::os
