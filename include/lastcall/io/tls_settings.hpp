#pragma once

#include <string>

namespace lastcall {

/// The paths of the PEM files for TLS. The files are reloaded when they change.
struct tls_settings {
  /// The server's certificate, followed by the rest of its chain. If the path is empty, TLS is disabled.
  std::string certificate{};
  std::string key{};             ///< The private key of `certificate`.
  std::string client_ca{};       ///< If set, clients must present a certificate that one of these CAs has signed.
  bool client_optional = false;  ///< With `client_ca`, this also accepts clients that present no certificate.
};

}  // namespace lastcall
