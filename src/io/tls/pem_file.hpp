#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include <openssl/evp.h>
#include <openssl/x509.h>

namespace lastcall {

template <class T, auto Free>
struct openssl_deleter {
  void operator()(T* object) const { Free(object); }
};

template <class T, auto Free>
using openssl_ptr = std::unique_ptr<T, openssl_deleter<T, Free>>;

struct pem_contents {
  std::vector<openssl_ptr<X509, X509_free>> certificates;
  std::vector<openssl_ptr<EVP_PKEY, EVP_PKEY_free>> private_keys;
};

/// Decodes every block of a PEM file. OpenSSL's own reader skips any block whose boundary or label it does not expect.
///
/// Accepts text between blocks, byte order marks, any indentation and line ending, and concatenated files with no final
/// newline. EC and DH parameters are allowed and not needed. Throws `std::invalid_argument` for any other
/// label or a malformed block, with a message that gives the line and completes the sentence "The file …".
pem_contents parse_pem(std::string_view text);

}  // namespace lastcall
