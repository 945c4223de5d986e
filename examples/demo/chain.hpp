#pragma once

#include <cstdint>
#include <format>
#include <optional>
#include <string>

#include <lastcall/service/client.hpp>

#include "journal.hpp"

/// Adds POST /calls/{id}, which records `id` in `log`. If UPSTREAM_URL is set, it then calls the same route there.
inline void add_call_chain(lastcall::service& app, const lastcall::resource<journal>& log) {
  namespace lc = lastcall;
  const std::string url = app.setting("UPSTREAM_URL", "", "Another demo, to which POST /calls/{id} is passed on");
  const auto upstream = url.empty() ? std::nullopt : std::optional{lc::client{app, url}};
  app.post("/calls/{id}", [log, upstream](lc::request& request) -> lc::task<lc::response> {
    const auto id = request.param<std::uint64_t>("id");
    co_await lc::offload([&] { log->append(std::format("call {}", id)); });
    if (!upstream) co_return lc::json(id);
    const auto reply = co_await upstream->post(request, lc::format_url("/calls/{}", id));
    co_return lc::json(reply.json<std::uint64_t>());
  });
}
