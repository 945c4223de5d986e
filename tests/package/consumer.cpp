// Opens and closes one resource. It links only lastcall::core.

#include <cstdlib>

#include <lastcall/core/lifecycle.hpp>

int main() {
  bool is_closed = false;
  lastcall::lifecycle lifecycle;
  lifecycle.add_resource(
      "store", [](const lastcall::context&, lastcall::completion done) { done(nullptr); },
      [&is_closed](const lastcall::context&, lastcall::completion done) {
        is_closed = true;
        done(nullptr);
      });
  lifecycle.start();
  if (!lifecycle.wait_until_ready()) return EXIT_FAILURE;
  lifecycle.request_stop();
  return lifecycle.wait().exit_code() == 0 && is_closed ? EXIT_SUCCESS : EXIT_FAILURE;
}
