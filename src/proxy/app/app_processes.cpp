#include "proxy/app/app_processes.hpp"

#include <algorithm>
#include <csignal>
#include <format>
#include <fstream>
#include <string>
#include <utility>

namespace lastcall::proxy {
namespace {

using process_tree = std::span<const os::process_entry>;

const os::process_entry* find_in_tree(process_tree tree, pid_t id) {
  const auto entry = std::ranges::find(tree, id, &os::process_entry::id);
  return entry == tree.end() ? nullptr : &*entry;
}

/// Returns the ancestors of `id` that are in `tree`, nearest first.
std::vector<os::process_entry> list_ancestors(process_tree tree, pid_t id) {
  std::vector<os::process_entry> ancestors;
  const os::process_entry* entry = find_in_tree(tree, id);
  // The size limit ends the loop if a reused pid has created a cycle in the snapshot.
  while (entry != nullptr && ancestors.size() < tree.size()) {
    entry = find_in_tree(tree, entry->parent);
    if (entry != nullptr) ancestors.push_back(*entry);
  }
  return ancestors;
}

std::vector<pid_t> find_listeners(process_tree tree, std::uint16_t port) {
  std::vector<pid_t> owners;
  for (const os::listening_socket& socket : os::list_listening_sockets(tree)) {
    if (socket.local_address.port() == port && !std::ranges::contains(owners, socket.owner.id)) {
      owners.push_back(socket.owner.id);
    }
  }
  return owners;
}

/// Returns true if `process` has a handler for `signal_number`.
bool catches_signal(pid_t process, int signal_number) {
  std::ifstream status{std::format("/proc/{}/status", process)};
  for (std::string line; std::getline(status, line);) {
    if (!line.starts_with("SigCgt:")) continue;
    const auto mask = std::stoull(line.substr(line.find(':') + 1), nullptr, 16);
    return ((mask >> static_cast<unsigned>(signal_number - 1)) & 1U) != 0;
  }
  return false;
}

bool is_shell(const os::process_entry& process) {
  const std::string program = os::get_program_name(process);
  return os::is_wrapper(process) && (program.ends_with("sh") || program == "busybox");
}

bool has_environment_variable(pid_t process, std::string_view assignment) {
  std::ifstream environment{std::format("/proc/{}/environ", process)};
  for (std::string entry; std::getline(environment, entry, '\0');) {
    if (entry == assignment) return true;
  }
  return false;
}

}  // namespace

std::vector<pid_t> find_servers(std::span<const os::process_entry> tree, std::uint16_t port) {
  const std::vector<pid_t> owners = find_listeners(tree, port);
  const auto is_owner = [&owners](const os::process_entry& entry) { return std::ranges::contains(owners, entry.id); };
  std::vector<pid_t> servers = owners;
  std::erase_if(servers, [&](pid_t id) { return std::ranges::any_of(list_ancestors(tree, id), is_owner); });
  return servers;
}

bool is_process_alive(pid_t process) {
  return os::get_thread_states(process).find_first_not_of("ZX") != std::string::npos;
}

bool is_process_suspended(pid_t process) {
  return os::get_thread_states(process).contains('T');
}

std::size_t kill_daemons(std::uint16_t port) {
  const std::vector<os::process_entry> descendants = os::list_descendants();
  const std::vector<pid_t> listeners = find_listeners(descendants, port);
  std::size_t killed_count = 0;
  for (const os::process_entry& process : descendants) {
    const bool is_daemon = std::ranges::contains(listeners, process.id) ||
                           has_environment_variable(process.id, std::format("PORT={}", port));
    if (!is_daemon) continue;
    if (::kill(process.id, SIGKILL) == 0) ++killed_count;
  }
  return killed_count;
}

stop_signal_sender::stop_signal_sender(pid_t group, std::uint16_t port, int signal_number, duration round_delay)
    : group_{group}, signal_number_{signal_number}, round_delay_{round_delay} {
  const std::vector<os::process_entry> tree = os::list_group_with_descendants(group);
  if (tree.empty()) {  // /proc is not available.
    ::kill(-group, signal_number);
    return;
  }
  const std::vector<pid_t> servers = find_servers(tree, port);
  if (servers.empty()) signal_roots(tree);
  for (const pid_t server : servers) {
    // A script's trap must run, but it usually forwards the signal. The script therefore receives it after its
    // server has exited, and is suspended until then, because it would otherwise finish first.
    for (const os::process_entry& ancestor : list_ancestors(tree, server)) {
      if (!is_shell(ancestor) || !catches_signal(ancestor.id, signal_number)) continue;
      if (std::ranges::contains(suspended_shells_, ancestor.id)) continue;
      ::kill(ancestor.id, SIGSTOP);
      suspended_shells_.push_back(ancestor.id);
    }
  }
  for (const pid_t server : servers) signal_subtree(tree, server);
}

void stop_signal_sender::send_due_signals(time_point now) {
  std::erase_if(signalled_, [](pid_t process) { return !is_process_alive(process); });
  if (!signalled_.empty()) return;
  std::erase_if(orphans_to_signal_, [](pid_t process) { return !is_process_alive(process); });
  if (!orphans_to_signal_.empty()) {
    const std::vector<os::process_entry> tree = os::list_group_with_descendants(group_);
    for (const pid_t orphan : std::exchange(orphans_to_signal_, {})) {
      if (find_in_tree(tree, orphan) != nullptr) signal_subtree(tree, orphan);
    }
  } else if (!suspended_shells_.empty()) {
    // The innermost script is signalled first, because each outer script would forward the signal to the next.
    signalled_ = {suspended_shells_.front()};
    suspended_shells_.erase(suspended_shells_.begin());
    ::kill(signalled_.front(), signal_number_);
    ::kill(signalled_.front(), SIGCONT);
  } else if (next_round_at_ == never) {
    next_round_at_ = now + round_delay_;
  } else if (now >= next_round_at_) {
    next_round_at_ = never;
    signal_roots(os::list_group_with_descendants(group_));
  }
}

void stop_signal_sender::signal_roots(std::span<const os::process_entry> tree) {
  for (const os::process_entry& process : tree) {
    if (find_in_tree(tree, process.parent) == nullptr) signal_subtree(tree, process.id);
  }
}

void stop_signal_sender::signal_subtree(std::span<const os::process_entry> tree, pid_t root) {
  std::vector<pid_t> targets{root};
  for (std::size_t index = 0; index < targets.size(); ++index) {
    const os::process_entry* target = find_in_tree(tree, targets[index]);
    if (target == nullptr) continue;
    // A process with a handler stops its own children. A shell does not: it defers its trap until they exit.
    const bool includes_children = is_shell(*target);
    if (!includes_children && catches_signal(target->id, signal_number_)) continue;
    // A process with no handler may be in `sigwait`, which /proc does not show, so its children are signalled only
    // after it has exited.
    std::vector<pid_t>& destination = includes_children ? targets : orphans_to_signal_;
    for (const os::process_entry& process : tree) {
      if (process.parent == target->id && !std::ranges::contains(destination, process.id)) {
        destination.push_back(process.id);
      }
    }
  }
  for (const pid_t target : targets) ::kill(target, signal_number_);
  signalled_.append_range(targets);
}

}  // namespace lastcall::proxy
