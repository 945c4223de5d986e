#include "http/compression/encoder_pool.hpp"

#include <utility>

namespace lastcall::http {

class encoder_pool::lease final : public body_filter {
 public:
  lease(std::shared_ptr<encoder_pool> owner, std::unique_ptr<encoder> leased) noexcept
      : owner_{std::move(owner)}, encoder_{std::move(leased)} {}
  ~lease() override { owner_->release_encoder(std::move(encoder_)); }

  void process_chunk(std::string_view input, bool is_last, std::string& output) override {
    encoder_->process_chunk(input, is_last, output);
  }
  [[nodiscard]] std::size_t get_memory_usage() const noexcept override { return encoder_->get_memory_usage(); }
  [[nodiscard]] std::size_t get_max_inline_size() const noexcept override { return encoder_->get_max_inline_size(); }

 private:
  std::shared_ptr<encoder_pool> owner_;
  std::unique_ptr<encoder> encoder_;
};

encoder_pool::encoder_pool(content_coding coding, int level, std::size_t max_idle_count)
    : coding_{coding}, level_{level}, max_idle_count_{max_idle_count} {
  idle_encoders_.reserve(max_idle_count);
}

std::unique_ptr<body_filter> encoder_pool::make_filter(std::optional<std::uint64_t> length) {
  auto acquired = acquire_encoder();
  acquired->begin_body(length);
  return std::make_unique<lease>(shared_from_this(), std::move(acquired));
}

std::unique_ptr<encoder> encoder_pool::acquire_encoder() {
  if (const std::scoped_lock lock{mutex_}; !idle_encoders_.empty()) {
    auto acquired = std::move(idle_encoders_.back());
    idle_encoders_.pop_back();
    return acquired;
  }
  return make_encoder(coding_, level_);
}

void encoder_pool::release_encoder(std::unique_ptr<encoder> released) noexcept {
  const std::scoped_lock lock{mutex_};
  if (idle_encoders_.size() < max_idle_count_) idle_encoders_.push_back(std::move(released));
}

}  // namespace lastcall::http
