#include "io/tls/pem_file.hpp"

#include <algorithm>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <boost/algorithm/string/replace.hpp>

#include "support/certificates.hpp"
#include "support/test_service.hpp"

namespace lastcall::testing {
namespace {

using boost::algorithm::replace_all_copy;
using boost::algorithm::replace_first_copy;

class PemFile : public ::testing::Test {
 protected:
  static std::string run_openssl(std::vector<std::string> arguments) {
    arguments.insert(arguments.begin(), "openssl");
    process openssl{std::move(arguments)};
    EXPECT_EQ(openssl.wait(), 0);
    return openssl.read_all_output() + '\n';
  }

  /// Creates a certificate for `name` that `issuer` signs.
  tls_settings issue_certificate(const std::string& name, const tls_settings& issuer) {
    const tls_settings issued = make_certificate(directory, name);
    run_openssl({"req", "-x509", "-key", issued.key, "-subj", "/CN=" + name, "-CA", issuer.certificate, "-CAkey",
                 issuer.key, "-out", issued.certificate});
    return issued;
  }

  temporary_directory directory;
  tls_settings root = make_certificate(directory, "root");
  std::string certificate = read_file(root.certificate);
};

TEST_F(PemFile, ParsesEveryCertificateOfConcatenatedFiles) {
  const std::string unterminated = certificate.substr(0, certificate.size() - 1);
  for (const std::string& text : {
           "\xEF\xBB\xBF" + certificate,
           unterminated,
           "\xEF\xBB\xBF" + unterminated,
           "  " + replace_all_copy(certificate, "\n", " \n\t "),
           replace_all_copy(certificate, "\n", "\r\n\r\n"),
           replace_all_copy(certificate, "\n", "\r"),
           replace_all_copy(certificate, "\n", " "),
           replace_all_copy(certificate, "CERTIFICATE", "X509 CERTIFICATE"),
           run_openssl({"x509", "-in", root.certificate, "-text"}),
           run_openssl({"x509", "-in", root.certificate, "-addtrust", "clientAuth"}),
       }) {
    EXPECT_EQ(parse_pem(text + text + text).certificates.size(), 3) << text;
  }
}

TEST_F(PemFile, ParsesKeysInPkcs8AndTraditionalFormats) {
  for (const std::string& text : {read_file(root.key), run_openssl({"ecparam", "-genkey", "-name", "prime256v1"}),
                                  run_openssl({"genrsa", "-traditional", "1024"})}) {
    EXPECT_EQ(parse_pem(text).private_keys.size(), 1);
  }
}

TEST_F(PemFile, RejectsInvalidBlockAndReportsItsLineNumber) {
  const std::string line = "(line " + std::to_string(std::ranges::count(certificate, '\n') + 1) + ")";
  for (const auto& [block, expected] : std::vector<std::pair<std::string, std::string>>{
           {certificate.substr(1), "BEGIN line is damaged or missing " + line},
           {certificate.substr(certificate.find('\n')), "BEGIN line is damaged or missing"},
           {replace_all_copy(certificate, "-----", "—–"), "BEGIN line is damaged or missing " + line},
           {replace_first_copy(certificate, "CERTIFICATE-", "CERTIFICATE"), "BEGIN line is damaged " + line},
           {"# " + certificate, "other text before it " + line},
           {certificate.substr(0, 200) + '\n', "damaged or cut short " + line},
           {replace_first_copy(certificate, "MII", "M*I"), "damaged or cut short " + line},
           {replace_first_copy(certificate, "MII", "AAA"), "damaged or cut short " + line},
           {replace_all_copy(certificate, "CERTIFICATE", "X509 CRL"), R"("X509 CRL", which is not supported)"},
           {run_openssl({"pkey", "-in", root.key, "-aes128", "-passout", "pass:test"}), "passphrase " + line},
           {run_openssl({"pkey", "-in", root.key, "-aes128", "-passout", "pass:test", "-traditional"}), "passphrase"},
           {std::string{"-\0-\0", 4}, "UTF-16"},
       }) {
    EXPECT_THAT([&] { parse_pem(certificate + block + certificate); },
                ::testing::ThrowsMessage<std::invalid_argument>(HasSubstr(expected)))
        << block;
  }
}

TEST_F(PemFile, AcceptsOnlyClientsOfIntermediateThatIsClientCa) {
  const tls_settings intermediate = issue_certificate("intermediate", root);
  test_service app{{.tls = {.certificate = root.certificate, .key = root.key, .client_ca = intermediate.certificate}}};
  app.get("/subject", [](request& incoming) { return text(std::string{incoming.client_certificate()}); });
  app.start();
  const auto get_subject = [&](const tls_settings& identity) {
    client connection{app.port()};
    return connection.start_tls({.certificate = identity.certificate, .key = identity.key})
        .send_request(make_get("/subject"))
        .body;
  };
  EXPECT_EQ(get_subject(issue_certificate("member", intermediate)), "CN=member");
  const tls_settings sibling = issue_certificate("sibling", root);
  EXPECT_THROW(get_subject(sibling), connection_closed_error);
}

}  // namespace
}  // namespace lastcall::testing
