#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "server/helpers.hpp"
#include "support/test_service.hpp"

namespace lastcall::testing {
namespace {

TEST(SizeLimit, AcceptsRequestAtLimitAndRejectsOneByteMore) {
  test_service app{{.limits = {.max_header_bytes = 200, .max_target_bytes = 20, .max_body_bytes = 10}}};
  app.add_basic_routes();
  app.post("/large", [](request&) { return text("accepted"); }, {.max_body_bytes = 11});
  app.start();
  const auto make_padded_get = [](std::size_t head_size) {
    return make_get("/hello", "X: " + std::string(head_size - make_get("/hello", "X: \r\n").size(), 'x') + "\r\n");
  };
  const std::string chunked = "POST /echo HTTP/1.1\r\nHost: t\r\nTransfer-Encoding: chunked\r\n\r\na\r\n0123456789\r\n";
  for (const auto& [request_bytes, expected] : std::vector<std::pair<std::string, int>>{
           {make_padded_get(200), 200},
           {make_padded_get(201), 431},
           {make_get("/hello?" + std::string(13, 'x')), 200},
           {make_get("/hello?" + std::string(14, 'x')), 414},
           {make_post("/echo", "0123456789"), 200},
           {make_post("/echo", "0123456789a"), 413},
           {make_post("/large", "0123456789a"), 200},
           {chunked + "0\r\n\r\n", 200},
           {chunked + "1\r\n", 413},
           {"POST /echo HTTP/1.1\r\nHost: t\r\nContent-Length: 11\r\nExpect: 100-continue\r\n\r\n", 413},
       }) {
    const http_response received = app.send_request(request_bytes);
    EXPECT_EQ(received.status, expected) << request_bytes;
    EXPECT_EQ(received.has_connection_close(), expected != 200) << request_bytes;
  }
}

TEST(SizeLimit, Delivers413ToClientThatIsStillUploading) {
  test_service app{{.limits = {.max_body_bytes = 10}}};
  app.add_basic_routes();
  app.start();
  EXPECT_EQ(app.send_request(make_post("/echo", std::string(30'000'000, 'x'))).status, 413);
}

TEST(SizeLimit, EnforcesMaxJsonDepth) {
  test_service app{{.limits = {.max_json_depth = 2}}};
  app.post("/json", [](request& incoming) { return json(incoming.json<boost::json::value>()); });
  app.start();
  EXPECT_EQ(app.send_request(make_post("/json", "[[1]]")).body, "[[1]]");
  EXPECT_EQ(app.send_request(make_post("/json", "[[[1]]]")).status, 400);
}

TEST(SizeLimit, BoundsTotalSizeOfChunkExtensions) {
  test_service app{{.limits = {.max_header_bytes = 1000}}};
  app.add_basic_routes();
  app.start();
  const auto send_chunks = [&app](std::size_t chunk_count) {
    const std::string chunk = "1;" + std::string(114, 'e') + "\r\nx\r\n";
    return app.send_request("POST /echo HTTP/1.1\r\nHost: t\r\nTransfer-Encoding: chunked\r\n\r\n" +
                            repeat_string(chunk, chunk_count) + "0\r\n\r\n");
  };
  EXPECT_EQ(send_chunks(9).status, 200);
  EXPECT_EQ(send_chunks(12).status, 413);
}

}  // namespace
}  // namespace lastcall::testing
