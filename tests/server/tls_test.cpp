#include <exception>
#include <filesystem>
#include <fstream>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include <openssl/err.h>
#include <openssl/ssl.h>

#include "io/tls/tls_channel.hpp"
#include "support/certificates.hpp"
#include "support/http2_client.hpp"
#include "support/test_service.hpp"
#include "support/websocket_client.hpp"

namespace lastcall::testing {
namespace {

class Tls : public ::testing::Test {
 protected:
  static client connect_tls(const test_service& app, const tls_client_options& options) {
    return std::move(client{app.port()}.start_tls(options));
  }

  temporary_directory directory;
  tls_settings identity = make_certificate(directory, "first");
};

TEST_F(Tls, ServesEveryProtocolFromTls12AndEndsWithCloseNotify) {
  test_service app{{.tls = identity, .limits = {.idle_grace = 10ms}}};
  app.add_basic_routes();
  app.websocket("/ws", [](request& incoming, websocket& socket) -> task<> {
    co_return (void) socket.send(to_json(incoming.secure()));
  });
  app.start();
  const std::string large_body(5'000'000, 'x');
  client tls12 = connect_tls(app, {.alpn_protocols = "\x08http/1.1", .max_version = TLS1_2_VERSION});
  EXPECT_EQ(tls12.get_alpn_protocol(), "http/1.1");
  EXPECT_TRUE(tls12.send_request(make_post("/echo", large_body)).body == large_body);
  EXPECT_THROW((void)connect_tls(app, {.max_version = TLS1_1_VERSION}), connection_closed_error);
  {
    http2_client multiplexed{connect_tls(app, {.alpn_protocols = "\x08http/1.1\x02h2"})};
    EXPECT_EQ(multiplexed.transport.get_alpn_protocol(), "h2");
    multiplexed.send(make_headers_frame(1, "GET", "/hello"));
    EXPECT_EQ(multiplexed.wait_for_response(1).body, "hello");
    client upgraded = upgrade_to_websocket(app.connect(), "/ws");
    EXPECT_EQ(read_websocket_frame(upgraded).data, "true");
  }
  const http_response cleartext = client{app.port()}.send_request(make_get("/hello"));
  EXPECT_EQ(cleartext.body, R"({"error":"this port speaks TLS: use https"})");
  EXPECT_THAT(cleartext.get_header("date"), HasSubstr(" GMT"));
  EXPECT_EQ(app.stop().exit_code(), 0);
  EXPECT_TRUE(tls12.read_clean_eof());
}

TEST_F(Tls, TreatsOnlyCloseNotifyAsOrderlyEndDespiteStaleOpenSslError) {
  const tls_context server_tls{identity};
  const std::shared_ptr<SSL_CTX> client_tls{SSL_CTX_new(TLS_client_method()), SSL_CTX_free};
  for (const bool is_orderly : {true, false}) {
    std::string server_records;
    tls_channel server{server_tls, server_records};
    const std::shared_ptr<SSL> peer{SSL_new(client_tls.get()), SSL_free};
    SSL_set_bio(peer.get(), BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    const auto transfer_records = [&] {
      std::string client_records(BIO_ctrl_pending(SSL_get_wbio(peer.get())), '\0');
      BIO_read(SSL_get_wbio(peer.get()), client_records.data(), static_cast<int>(client_records.size()));
      std::string buffer;
      std::string_view plaintext;
      const tls_channel::status result = server.decrypt(client_records, buffer, plaintext);
      BIO_write(SSL_get_rbio(peer.get()), server_records.data(), static_cast<int>(server_records.size()));
      server_records.clear();
      return result;
    };
    while (server.is_handshaking()) {
      SSL_connect(peer.get());
      ASSERT_EQ(transfer_records(), tls_channel::status::open);
    }
    if (is_orderly) {
      SSL_shutdown(peer.get());
    } else {  // A corrupted record makes the peer send a fatal alert.
      server.encrypt("text");
      server_records.back() ^= 1;
      transfer_records();
      char byte = 0;
      ASSERT_LE(SSL_read(peer.get(), &byte, 1), 0);
    }
    ERR_raise(ERR_LIB_USER, ERR_R_INTERNAL_ERROR);  // A handler that uses OpenSSL can leave this in the error queue.
    EXPECT_EQ(transfer_records(), is_orderly ? tls_channel::status::ended : tls_channel::status::failed);
  }
}

/// The first four bytes of the record header of a ClientHello.
constexpr std::string_view partial_client_hello = "\x16\x03\x01\x02";

TEST_F(Tls, ClosesStalledHandshakeAfterHandshakeTimeout) {
  test_service app{{.tls = identity, .limits = {.handshake_timeout = 500ms}}};
  app.start();
  client stalled{app.port()};
  stalled.send(partial_client_hello);
  EXPECT_TRUE(stalled.read_clean_eof());
  EXPECT_EQ(app.stop().exit_code(), 0);
}

TEST_F(Tls, TreatsStalledHandshakeAsIdleInDrain) {
  test_service app{{.tls = identity, .limits = {.handshake_timeout = 1min, .idle_grace = 20ms}}};
  app.start();
  client stalled{app.port()};
  stalled.send(partial_client_hello);
  app.request_stop();
  EXPECT_TRUE(stalled.read_clean_eof());
  EXPECT_EQ(app.wait().exit_code(), 0);
}

TEST_F(Tls, VerifiesClientCertificateWhetherRequiredOrOptional) {
  const tls_settings trusted = make_certificate(directory, "trusted");
  const tls_settings untrusted = make_certificate(directory, "untrusted");
  identity.client_ca = trusted.certificate;
  for (const bool is_optional : {false, true}) {
    identity.client_optional = is_optional;
    test_service app{{.tls = identity}};
    app.get("/subject", blocking([](request& incoming) { return text(std::string{incoming.client_certificate()}); }));
    app.start();
    const auto get_subject = [&](const tls_settings& presented) -> std::string {
      try {
        client connection = connect_tls(app, {.certificate = presented.certificate, .key = presented.key});
        return connection.send_request(make_get("/subject")).body;
      } catch (const connection_closed_error&) {
        return "rejected";
      }
    };
    EXPECT_EQ(get_subject(trusted), "CN=trusted");
    EXPECT_EQ(get_subject({}), is_optional ? "" : "rejected");
    EXPECT_EQ(get_subject(untrusted), "rejected");
  }
}

TEST_F(Tls, NamesInvalidFileInStartupError) {
  const auto get_startup_error = [](const tls_settings& paths) -> std::string {
    test_service app{{.tls = paths}};
    try {
      app.start();
      return "";
    } catch (const std::exception& startup_error) {
      return startup_error.what();
    }
  };
  const std::string& certificate = identity.certificate;
  const std::string& key = identity.key;
  const std::string other_key = make_certificate(directory, "other").key;
  const std::string missing = directory / "missing";
  const std::string truncated = directory / "truncated";
  std::ofstream{truncated} << read_file(certificate) << read_file(certificate).substr(0, 200);

  EXPECT_THAT(get_startup_error({missing, key}),
              HasSubstr("TLS_CERT file " + missing + " cannot be read: No such file"));
  EXPECT_THAT(get_startup_error({key, key}), HasSubstr("TLS_CERT file " + key + " holds no certificate"));
  EXPECT_THAT(get_startup_error({truncated, key}), HasSubstr("damaged or cut short"));
  EXPECT_THAT(get_startup_error({certificate, certificate}),
              HasSubstr("TLS_KEY file " + certificate + " holds no private key"));
  EXPECT_THAT(get_startup_error({certificate, other_key}),
              HasSubstr("TLS_KEY file " + other_key + " is not the key of"));
  EXPECT_THAT(get_startup_error({certificate, key, key}), HasSubstr("TLS_CLIENT_CA file"));
  EXPECT_THAT(get_startup_error({certificate}), HasSubstr("TLS_CERT and TLS_KEY must be set together"));
}

TEST_F(Tls, ReadsCombinedFileWithByteOrderMarkAndCrlf) {
  std::string contents = "\xef\xbb\xbf";
  for (const char character : read_file(identity.key) + read_file(identity.certificate)) {
    if (character == '\n') contents += '\r';
    contents += character;
  }
  const std::string path = directory / "combined";
  std::ofstream{path} << contents;
  test_service app{{.tls = {path, path}}};
  app.start();
  EXPECT_EQ(app.connect().get_certificate_subject(), "/CN=first");
}

TEST_F(Tls, ReloadsCertificateOnlyOnceItMatchesKey) {
  const tls_settings renewed = make_certificate(directory, "second");
  test_service app{{.tls = identity}};
  app.add_basic_routes();
  app.start();
  client before_reload = app.connect();
  std::filesystem::rename(renewed.certificate, identity.certificate);
  EXPECT_THAT(app.get_log().wait_for_line("the old certificate stays"), HasSubstr(identity.key));
  EXPECT_EQ(app.connect().get_certificate_subject(), "/CN=first");
  std::filesystem::rename(renewed.key, identity.key);
  app.get_log().wait_for_line("certificate reloaded");
  EXPECT_EQ(app.connect().get_certificate_subject(), "/CN=second");
  EXPECT_EQ(before_reload.send_request(make_get("/hello")).body, "hello");
}

}  // namespace
}  // namespace lastcall::testing
