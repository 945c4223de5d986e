#include "os/limits/buffer_expander.hpp"

#include <cstddef>
#include <string>

#include <gtest/gtest.h>

namespace lastcall::os {
namespace {

TEST(BufferExpander, PreservesContentsAndBoundsCapacityByReceivedSize) {
  constexpr std::size_t chunk_size = 60'000;
  constexpr std::size_t message_size = chunk_size * 100;
  for (const std::size_t final_size : {std::size_t{0}, message_size, std::size_t{1} << 40U}) {
    buffer_expander expander;
    std::string buffer;
    std::string expected;
    while (buffer.size() < message_size) {
      const std::string chunk(chunk_size, static_cast<char>(buffer.size() / chunk_size));
      expander.prepare_append(buffer, buffer.size() + chunk_size, final_size);
      buffer += chunk;
      expected += chunk;
      ASSERT_LE(buffer.capacity(), buffer.size() * (final_size > 0 ? 32 : 4));
      ASSERT_GE(expander.estimate_memory(buffer), buffer.size());
      ASSERT_LE(expander.estimate_memory(buffer), buffer.capacity());
    }
    EXPECT_TRUE(buffer == expected);
    EXPECT_TRUE(final_size != message_size || buffer.capacity() == message_size);
  }
}

}  // namespace
}  // namespace lastcall::os
