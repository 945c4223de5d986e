#include "io/pipe_filter.hpp"

#include <algorithm>
#include <cassert>
#include <new>
#include <string_view>
#include <utility>

#include <lastcall/os/crash.hpp>

namespace lastcall {

// The input of a step is limited, so that a large body begins to leave early and does not monopolize the thread.
void pipe_filter::step_data::run_step() noexcept {
  const std::string_view slice = std::string_view{input}.substr(input_offset, byte_pipe::capacity);
  input_offset += slice.size();
  try {
    filter->process_chunk(slice, has_input_ended && get_remaining_size() == 0, output);
  } catch (...) {
    error = std::current_exception();
  }
  if (get_remaining_size() == 0) {
    std::string{}.swap(input);
    input_offset = 0;
  }
  update_charge();
}

void pipe_filter::step_data::update_charge() noexcept {
  charge.set_size(filter->get_memory_usage() + input.capacity() + output.capacity());
}

pipe_filter::pipe_filter(std::unique_ptr<body_filter> filter, work_tracker::holder work, environment services)
    : services_{std::move(services)},
      data_{std::make_shared<step_data>(std::move(work), services_.budget, std::move(filter))} {
  data_->update_charge();
}

byte_pipe::status pipe_filter::take(byte_pipe& source, std::string& chunk) {
  using status = byte_pipe::status;
  std::string{}.swap(chunk);
  const step_state current_state = get_state();
  if (current_state == step_state::finished) return status::ended;
  if (current_state == step_state::closed || source.get_status() == status::broken) return status::broken;
  if (current_state == step_state::running) return status::open;
  if (current_state == step_state::ready) return deliver_output(source, chunk);

  if (data_->get_remaining_size() == 0) {
    data_->has_input_ended = source.take_unfiltered(data_->input) == status::ended;
    pending_size_ = data_->input.size();
    if (data_->input.empty() && !data_->has_input_ended) return status::open;
    data_->update_charge();
  }
  const bool is_offloaded = data_->get_remaining_size() > data_->filter->get_max_inline_size() && try_offload_step();
  if (is_offloaded) return status::open;
  data_->run_step();
  return deliver_output(source, chunk);
}

bool pipe_filter::try_offload_step() {
  thread_pool::job step_job = [data = data_](const context&) {
    os::prepare_thread_for_crash();
    data->run_step();
  };
  completion on_complete = [self = shared_from_this()](const std::exception_ptr&) {
    const std::scoped_lock lock{self->mutex_};
    if (self->state_ == step_state::closed) return;
    self->state_ = step_state::ready;
    try {
      self->services_.session_waker.wake();
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the session's next event delivers the output.
    }
  };
  // The lock delays `on_complete` until the state has been set.
  const std::scoped_lock lock{mutex_};
  const bool is_accepted = services_.pool.try_run(std::move(step_job), {}, on_complete);
  if (is_accepted) state_ = step_state::running;
  return is_accepted;
}

byte_pipe::status pipe_filter::deliver_output(byte_pipe& source, std::string& chunk) {
  if (const std::exception_ptr error = data_->error) {
    close();
    source.abort(error);
    services_.on_error(error);
    return byte_pipe::status::broken;
  }
  chunk.swap(data_->output);
  pending_size_ = data_->get_remaining_size();
  if (data_->has_input_ended && data_->get_remaining_size() == 0) {
    set_state(step_state::finished);
    data_.reset();
    return byte_pipe::status::ended;
  }
  // After a step with no output, HTTP/2 takes again only if the pipe is not empty, and the producer can depend on that.
  if (chunk.empty() && pending_size_ == 0) pending_size_ = 1;
  // The pipe's own wakeup can have been consumed by a call that did not reach the pipe.
  services_.session_waker.wake();
  set_state(step_state::idle);
  data_->update_charge();
  return byte_pipe::status::open;
}

bool pipe_filter::has_finished() const {
  return get_state() == step_state::finished;
}

void pipe_filter::close() noexcept {
  if (has_finished()) return;
  set_state(step_state::closed);
  pending_size_ = 0;
  data_.reset();
}

pipe_filter::step_state pipe_filter::get_state() const {
  const std::scoped_lock lock{mutex_};
  return state_;
}

void pipe_filter::set_state(step_state next_state) {
  const std::scoped_lock lock{mutex_};
  assert(state_ != step_state::running || next_state == step_state::closed);
  state_ = next_state;
}

}  // namespace lastcall
