#include "server/request/response_state.hpp"

#include <exception>

#include <lastcall/io/stream_closed.hpp>

namespace lastcall {

void fail_if_open(byte_pipe& pipe) {
  if (pipe.get_status() == byte_pipe::status::open) pipe.fail(std::make_exception_ptr(stream_closed{}));
}

void response_state::fail_stream() {
  if (!pipe_) return;
  fail_if_open(*pipe_);
  if (is_committed_ || pipe_->get_status() == byte_pipe::status::ended) return;
  pipe_->close_filter();
  pipe_.reset();
  response_.reset();
}

}  // namespace lastcall
