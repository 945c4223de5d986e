#pragma once

#include <stdexcept>
#include <string>

#include <lastcall/server/options.hpp>

#include "support/process.hpp"

namespace lastcall::testing {

/// Writes a self-signed certificate for `common_name` and its private key to `directory`, and returns their paths.
inline tls_settings make_certificate(const temporary_directory& directory, const std::string& common_name) {
  tls_settings paths{.certificate = directory / (common_name + ".pem"), .key = directory / (common_name + ".key")};
  process openssl{{"openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc", "-days",
                   "1", "-subj", "/CN=" + common_name, "-out", paths.certificate, "-keyout", paths.key}};
  if (openssl.wait() != 0) throw std::runtime_error{"openssl req failed: " + openssl.read_all_output()};
  return paths;
}

}  // namespace lastcall::testing
