#include <algorithm>
#include <memory>
#include <stdexcept>
#include <utility>

#include <lastcall/http/body_filter.hpp>
#include <lastcall/http/response.hpp>

namespace lastcall {
namespace {

/// Passes the output of one filter to another.
class filter_chain final : public body_filter {
 public:
  filter_chain(std::unique_ptr<body_filter> first, std::unique_ptr<body_filter> second) noexcept
      : first_{std::move(first)}, second_{std::move(second)} {}

  void process_chunk(std::string_view input, bool is_last, std::string& output) override {
    std::string intermediate;
    first_->process_chunk(input, is_last, intermediate);
    if (is_last || !intermediate.empty()) second_->process_chunk(intermediate, is_last, output);
  }
  [[nodiscard]] std::size_t get_memory_usage() const noexcept override {
    return first_->get_memory_usage() + second_->get_memory_usage();
  }
  [[nodiscard]] std::size_t get_max_inline_size() const noexcept override {
    return std::min(first_->get_max_inline_size(), second_->get_max_inline_size());
  }

 private:
  std::unique_ptr<body_filter> first_;
  std::unique_ptr<body_filter> second_;
};

}  // namespace

void response::add_body_filter(body_filter_factory factory) {
  if (!factory) throw std::invalid_argument{"response::add_body_filter requires a factory that is not null"};
  auto make_filter = [make_last = std::move(factory), make_earlier = filter_factory_](
                         std::optional<std::uint64_t> length) -> std::unique_ptr<body_filter> {
    auto last = make_last(make_earlier ? std::nullopt : length);
    if (!last) throw std::logic_error{"the factory that was passed to response::add_body_filter returned null"};
    if (!make_earlier) return last;
    return std::make_unique<filter_chain>((*make_earlier)(length), std::move(last));
  };
  filter_factory_ = std::make_shared<const body_filter_factory>(std::move(make_filter));
}

}  // namespace lastcall
