#include "service/supervisor_channel.hpp"

#include <algorithm>
#include <chrono>
#include <format>
#include <utility>

#include "os/signals/stop_signal_protocol.hpp"
#include "os/systemd/supervisor_protocol.hpp"
#include "server/handoff/handoff_protocol.hpp"

namespace lastcall {

namespace supervisor_protocol = os::supervisor_protocol;

supervisor_channel::supervisor_channel(supervised_components service, int socket, duration retire_timeout)
    : service_{std::move(service)},
      retire_timeout_{retire_timeout},
      reader_{socket, [this, socket, &time = service_.lifecycle.get_scheduler()] {
                auto message = os::receive_descriptor_message(socket, supervisor_protocol::max_message_size, 1);
                if (!message) return;
                time.post([this, posted = std::move(*message)] mutable { handle_message(std::move(posted)); });
              }} {
  service_.lifecycle.set_retire_timeout(retire_timeout);
}

void supervisor_channel::handle_phase(phase entered) {
  lifecycle& target = service_.lifecycle;
  if (entered == phase::start && service_.main_server) {
    send_message(std::format("{}\n{}{}", supervisor_protocol::hello, supervisor_protocol::handoff_version,
                             handoff_protocol::version));
    reporter_.emplace(target, service_.manager, *service_.main_server, service_.get_stall_time);
  } else if (entered == phase::start) {
    send_message(supervisor_protocol::hello);
  } else if (entered == phase::lame_duck && service_.main_server) {
    service_.main_server->on_accepting_stopped([this, &time = target.get_scheduler()] {
      time.post([this] { send_message(supervisor_protocol::accepting_stopped); });
    });
  } else if (entered == phase::closed) {
    std::uint64_t count = 0;
    for (const work_item& item : target.get_work_tracker()->get_cut_items()) count += item.count;
    // This message is not retried, because the process is about to exit. If it is lost, the supervisor uses the exit
    // code.
    service_.manager.notify(std::format("{}{}", supervisor_protocol::cut_count, count));
  }
}

void supervisor_channel::send_message(std::string_view message) {
  service_.manager.notify_with_retry(service_.lifecycle.get_scheduler(), std::string{message});
}

void supervisor_channel::handle_message(os::descriptor_message message) {
  const std::string_view text = message.bytes;
  if (text.starts_with(supervisor_protocol::status)) {
    service_.status.set_document(text.substr(supervisor_protocol::status.size()));
    send_message(supervisor_protocol::status_received);
  } else if (text == supervisor_protocol::shorten) {
    shorten_retirement();
  } else if (text == supervisor_protocol::force) {
    service_.lifecycle.force_stop("SIGINT", os::forced_stop_timeout);
  } else if (const auto total = supervisor_protocol::find_count(text, supervisor_protocol::cut_count)) {
    if (*total <= inherited_cut_count_) return;
    service_.lifecycle.get_work_tracker()->count_cut_before_stop(*total - inherited_cut_count_);
    inherited_cut_count_ = *total;
  } else if (service_.main_server) {
    handle_handoff_message(std::move(message), *service_.main_server);
  }
}

void supervisor_channel::handle_handoff_message(os::descriptor_message message, server& main_server) {
  const std::string_view text = message.bytes;
  // The descriptor is missing if this process has none to spare. The other process then sees a closed channel.
  const bool has_channel = !message.descriptors.empty();
  if (text == supervisor_protocol::send_connections && has_channel) {
    main_server.send_connections(std::move(message.descriptors.front()));
  } else if (text == supervisor_protocol::receive_connections && has_channel) {
    main_server.receive_connections(std::move(message.descriptors.front()));
  } else if (text == supervisor_protocol::retire) {
    service_.lifecycle.request_stop({.cause = "restart", .succession = succession::successor});
  } else if (text == supervisor_protocol::enter_standby) {
    main_server.enter_standby();
    if (service_.admin_server) service_.admin_server->enter_standby();
  } else if (text == supervisor_protocol::resume) {
    main_server.resume();
    if (service_.admin_server) service_.admin_server->resume();
  } else if (const auto is_watched = supervisor_protocol::find_count(text, supervisor_protocol::watch)) {
    if (reporter_) reporter_->set_watched(*is_watched != 0);
  } else if (const auto timeout = supervisor_protocol::find_count(text, supervisor_protocol::stream_timeout)) {
    constexpr std::uint64_t max_milliseconds = std::chrono::years{100} / std::chrono::milliseconds{1};
    keep_streams(std::chrono::milliseconds{std::min(*timeout, max_milliseconds)}, main_server);
  }
}

void supervisor_channel::shorten_retirement() {
  lifecycle& target = service_.lifecycle;
  const duration timeout = std::min(retire_timeout_, target.get_timing().grace);
  target.set_retire_timeout(timeout);
  if (service_.main_server) service_.main_server->close_streams();
  send_message(os::format_timeout_extension(std::min(timeout, target.get_stop_plan().deadline - clock::now())));
}

void supervisor_channel::keep_streams(duration timeout, server& main_server) {
  lifecycle& target = service_.lifecycle;
  if (target.get_phase() != phase::run) return;
  main_server.keep_streams();
  target.set_retire_timeout(timeout + std::min(retire_timeout_, duration::max() - timeout));
  target.get_scheduler().call_at(add_saturating(clock::now(), timeout),
                                 [&main_server] { main_server.close_streams(); });
}

std::shared_ptr<supervisor_channel> connect_to_supervisor(supervised_components service,
                                                          const detail::setting_source& source) {
  const auto timeout_text = source.get_variable(std::string{supervisor_protocol::retire_timeout_variable});
  const auto socket = timeout_text ? service.manager.open_reply_channel() : std::nullopt;
  if (!timeout_text || !socket) return nullptr;
  const duration timeout = from_text<duration>::parse(*timeout_text)
                               .value_or(std::max(default_retire_timeout, service.lifecycle.get_timing().grace));
  return std::make_shared<supervisor_channel>(std::move(service), *socket, timeout);
}

}  // namespace lastcall
