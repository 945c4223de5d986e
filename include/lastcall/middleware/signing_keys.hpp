#pragma once

#include <cstddef>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <lastcall/core/from_text.hpp>

namespace lastcall {

/// The secret keys of a `signed_cookie`. The first key signs, and every key verifies.
class signing_keys {
 public:
  static constexpr std::size_t min_key_bytes = 32;

  /// Creates an empty list, which is the value of a setting that is unset or invalid.
  signing_keys() = default;
  /// Each throws `std::invalid_argument` if `keys` is empty, or if a key is shorter than `min_key_bytes`.
  explicit signing_keys(std::vector<std::string> keys);
  signing_keys(std::initializer_list<std::string> keys) : signing_keys(std::vector<std::string>(keys)) {}

  [[nodiscard]] bool empty() const noexcept { return keys_.empty(); }
  [[nodiscard]] std::span<const std::string> get_keys() const noexcept { return keys_; }

 private:
  std::vector<std::string> keys_;
};

/// Accepts keys that are separated by commas or whitespace, with the newest first.
template <>
struct from_text<signing_keys> {
  static std::optional<signing_keys> parse(std::string_view text);
  static std::string expected();
};

/// Returns a random key that is stored in a file, so that it survives restarts on one host. The first call creates the
/// file `signing-key`, which only its owner can read, in the first of these directories that is usable:
/// `$STATE_DIRECTORY`, `$XDG_STATE_HOME/NAME`, `$HOME/.local/state/NAME`, and `NAME-UID` in the temporary directory.
///
/// Throws `std::invalid_argument` unless `application_name` is a token that does not begin with a dot. Throws
/// `std::runtime_error` if no directory is usable, or if the file is too short or accessible to other users.
signing_keys load_or_create_key(std::string_view application_name);

}  // namespace lastcall
