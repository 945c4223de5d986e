#include "client/call/loop_client.hpp"

#include <algorithm>
#include <chrono>
#include <ranges>
#include <stdexcept>

#include "client/call/active_call.hpp"

namespace lastcall::http_client {

loop_client::loop_client(event_loop& loop, std::shared_ptr<client_config> config, client_host host,
                         std::size_t max_connections)
    : loop_{loop},
      config_{std::move(config)},
      host_{std::move(host)},
      mailbox_{std::make_shared<loop_mailbox>(loop)},
      resolver_{std::make_shared<resolver>(mailbox_, config_->get_options().resolve)},
      quota_{max_connections} {}

loop_client::~loop_client() = default;

const std::shared_ptr<origin_state>& loop_client::get_origin_state(const origin& server, bool has_credentials) {
  const std::string anonymous_key = has_credentials ? std::string{} : server.text + ' ';
  const std::string& key = has_credentials ? server.text : anonymous_key;
  if (const auto position = origins_.find(key); position != origins_.end()) return position->second;

  if (origins_.size() >= origin_sweep_size_) remove_unused_origins();
  // A TLS handshake is too costly to repeat after the pool's default period of 400 ms.
  constexpr std::chrono::seconds tls_idle_timeout{4};
  std::optional<duration> idle_timeout = config_->get_options().idle_timeout;
  if (!idle_timeout && server.uses_tls) idle_timeout = tls_idle_timeout;
  auto state = std::make_shared<origin_state>();
  state->pool.emplace(loop_, os::address{}, quota_, idle_timeout).enable_close_check();
  return origins_.emplace(key, std::move(state)).first->second;
}

void loop_client::remove_unused_origins() {
  constexpr std::size_t min_sweep_size = 64;
  std::erase_if(origins_, [](const auto& item) {
    return item.second.use_count() == 1 && !item.second->pool->has_idle_connections();
  });
  origin_sweep_size_ = std::max(min_sweep_size, origins_.size() * 2);
}

bool loop_client::close_some_idle_connections() noexcept {
  const auto position =
      std::ranges::find_if(origins_, [](const auto& item) { return item.second->pool->has_idle_connections(); });
  if (position == origins_.end()) return false;
  position->second->pool->close_idle_connections();
  return true;
}

void loop_client::add_call(active_call& started) {
  if (is_closed_) throw std::logic_error{"the HTTP client has been closed"};
  calls_.push_back(started);
}

void loop_client::set_timer(time_point expiry) {
  timer_.set(loop_.get_io_context(), expiry, [this] { expire_calls(); });
  timer_expiry_ = expiry;
}

void loop_client::expire_calls() {
  constexpr std::chrono::milliseconds min_sweep_interval{5};
  const time_point now = loop_.get_poller().read_clock();
  time_point next_deadline = never;
  timer_expiry_ = never;
  for (active_call& running : calls_) {
    if (running.get_deadline() <= now) running.interrupt(active_call::call_state::timed_out);
    next_deadline = std::min(next_deadline, running.get_deadline());
  }
  watch_deadline(std::max(next_deadline, now + min_sweep_interval));
}

void loop_client::record_calls_as_cut() {
  for (active_call& running : calls_) running.record_cut();
}

void loop_client::close() {
  is_closed_ = true;
  calls_.clear_and_dispose([](active_call* running) {
    // A stream that nobody is reading loses nothing.
    if (running->is_awaited()) running->record_cut();
    running->interrupt(active_call::call_state::aborted);
  });
  for (const auto& state : origins_ | std::views::values) state->pool.reset();
  origins_.clear();
  timer_.clear();
  mailbox_->close();
}

}  // namespace lastcall::http_client
