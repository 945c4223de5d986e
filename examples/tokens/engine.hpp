#pragma once

#include <chrono>
#include <cstddef>
#include <ranges>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

/// A substitute for a language model. It blocks for each token, and holds the state of one prompt at a time.
/// Its tokens are the words of the prompt, repeated in a cycle.
class engine {
 public:
  explicit engine(std::chrono::milliseconds token_time) : token_time_{token_time} {}

  /// Starts a completion. `prompt` must contain at least one word.
  void begin(const std::string& prompt) {
    std::istringstream text{prompt};
    words_.assign_range(std::views::istream<std::string>(text));
    position_ = 0;
  }

  std::string generate_token() {
    std::this_thread::sleep_for(token_time_);
    return words_.at(position_++ % words_.size());
  }

 private:
  std::chrono::milliseconds token_time_;
  std::vector<std::string> words_;
  std::size_t position_ = 0;
};
