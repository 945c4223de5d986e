#include "http/compression/encoder.hpp"

#include <brotli/encode.h>
#include <malloc.h>
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <array>
#include <cassert>
#include <cstdlib>
#include <format>
#include <new>
#include <stdexcept>
#include <utility>

namespace lastcall::http {
namespace {

/// The encoders write here first, so that their output string has little unused capacity.
using encoder_buffer = std::array<std::uint8_t, std::size_t{32} << 10U>;

/// The base-2 logarithm of the window of brotli and zstd. A larger window would mainly cost memory in each stream.
constexpr int encoder_window_bits = 18;
/// Brotli and zstd allocate most of their state at the first input. Until then this estimate is charged.
constexpr std::size_t min_encoder_size = std::size_t{1} << 20U;

/// Each is the input that takes about a millisecond: at the usual levels, at gzip's high levels, and at the high levels
/// of brotli and zstd.
constexpr std::size_t fast_inline_size = std::size_t{64} << 10U;
constexpr std::size_t medium_inline_size = std::size_t{16} << 10U;
constexpr std::size_t slow_inline_size = 1024;

void append_encoded(std::string& output, const encoder_buffer& buffer, std::size_t size) {
  output.append(reinterpret_cast<const char*>(buffer.data()), size);
}

class gzip_encoder final : public encoder {
 public:
  explicit gzip_encoder(int level) : level_{level} {
    constexpr int window_bits_with_gzip_header = MAX_WBITS + 16;
    constexpr int memory_level = 8;
    const int result = ::deflateInit2_(&stream_, level, Z_DEFLATED, window_bits_with_gzip_header, memory_level,
                                       Z_DEFAULT_STRATEGY, ZLIB_VERSION, sizeof(stream_));
    if (result != Z_OK) throw std::bad_alloc{};
  }
  ~gzip_encoder() override { ::deflateEnd(&stream_); }

  void begin_body(std::optional<std::uint64_t> /*length*/) override { ::deflateReset(&stream_); }

  void process_chunk(std::string_view input, bool is_last, std::string& output) override {
    // zlib counts its input in 32 bits.
    constexpr std::size_t max_slice_size = std::size_t{1} << 30U;
    for (; input.size() > max_slice_size; input.remove_prefix(max_slice_size)) {
      deflate_slice(input.substr(0, max_slice_size), Z_NO_FLUSH, output);
    }
    deflate_slice(input, is_last ? Z_FINISH : Z_SYNC_FLUSH, output);
  }
  [[nodiscard]] std::size_t get_memory_usage() const noexcept override { return std::size_t{264} << 10U; }
  [[nodiscard]] std::size_t get_max_inline_size() const noexcept override {
    return level_ > 6 ? medium_inline_size : fast_inline_size;
  }

 private:
  void deflate_slice(std::string_view input, int flush_mode, std::string& output) {
    encoder_buffer buffer;
    stream_.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(input.data()));
    stream_.avail_in = static_cast<uInt>(input.size());
    do {
      stream_.next_out = buffer.data();
      stream_.avail_out = static_cast<uInt>(buffer.size());
      [[maybe_unused]] const int result = ::deflate(&stream_, flush_mode);
      assert(result != Z_STREAM_ERROR);
      append_encoded(output, buffer, buffer.size() - stream_.avail_out);
    } while (stream_.avail_out == 0);
  }

  z_stream stream_{};
  int level_;
};

class brotli_encoder final : public encoder {
 public:
  explicit brotli_encoder(int level) noexcept : level_{level} {}

  // Brotli cannot reset its state.
  void begin_body(std::optional<std::uint64_t> length) override {
    state_.reset();
    state_.reset(::BrotliEncoderCreateInstance(allocate_block, free_block, &allocated_size_));
    if (!state_) throw std::bad_alloc{};
    ::BrotliEncoderSetParameter(state_.get(), BROTLI_PARAM_QUALITY, static_cast<std::uint32_t>(level_));
    ::BrotliEncoderSetParameter(state_.get(), BROTLI_PARAM_LGWIN, encoder_window_bits);
    const auto size_hint = std::min<std::uint64_t>(length.value_or(0), std::uint64_t{1} << encoder_window_bits);
    ::BrotliEncoderSetParameter(state_.get(), BROTLI_PARAM_SIZE_HINT, static_cast<std::uint32_t>(size_hint));
  }

  void process_chunk(std::string_view input, bool is_last, std::string& output) override {
    const auto* next_input = reinterpret_cast<const std::uint8_t*>(input.data());
    std::size_t input_size = input.size();
    const auto operation = is_last ? BROTLI_OPERATION_FINISH : BROTLI_OPERATION_FLUSH;
    encoder_buffer buffer;
    do {
      std::uint8_t* next_output = buffer.data();
      std::size_t free_size = buffer.size();
      const BROTLI_BOOL has_succeeded = ::BrotliEncoderCompressStream(state_.get(), operation, &input_size, &next_input,
                                                                      &free_size, &next_output, nullptr);
      if (has_succeeded == BROTLI_FALSE) throw std::bad_alloc{};
      append_encoded(output, buffer, buffer.size() - free_size);
    } while (input_size > 0 || ::BrotliEncoderHasMoreOutput(state_.get()) == BROTLI_TRUE);
    if (is_last) state_.reset();
  }
  [[nodiscard]] std::size_t get_memory_usage() const noexcept override {
    return std::max(allocated_size_, min_encoder_size);
  }
  [[nodiscard]] std::size_t get_max_inline_size() const noexcept override {
    return level_ > 6 ? slow_inline_size : fast_inline_size;
  }

 private:
  static void* allocate_block(void* allocated_size, std::size_t size) noexcept {
    void* const block = std::malloc(size);
    *static_cast<std::size_t*>(allocated_size) += ::malloc_usable_size(block);
    return block;
  }
  static void free_block(void* allocated_size, void* block) noexcept {
    *static_cast<std::size_t*>(allocated_size) -= ::malloc_usable_size(block);
    std::free(block);
  }

  int level_;
  std::size_t allocated_size_ = 0;
  std::unique_ptr<BrotliEncoderState, void (*)(BrotliEncoderState*)> state_{nullptr, ::BrotliEncoderDestroyInstance};
};

class zstd_encoder final : public encoder {
 public:
  explicit zstd_encoder(int level) : level_{level} {
    if (!context_) throw std::bad_alloc{};
    // For a body of unknown length, the tables of the high levels would otherwise take tens of megabytes.
    constexpr int table_bits = 16;
    ::ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_compressionLevel, level);
    ::ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_windowLog, encoder_window_bits);
    ::ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_hashLog, table_bits);
    ::ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_chainLog, table_bits);
  }

  void begin_body(std::optional<std::uint64_t> length) override {
    ::ZSTD_CCtx_reset(context_.get(), ZSTD_reset_session_only);
    if (length) ::ZSTD_CCtx_setPledgedSrcSize(context_.get(), *length);
  }

  void process_chunk(std::string_view input, bool is_last, std::string& output) override {
    ZSTD_inBuffer source{.src = input.data(), .size = input.size(), .pos = 0};
    encoder_buffer buffer;
    for (std::size_t unflushed_size = 1; unflushed_size > 0 || source.pos < source.size;) {
      ZSTD_outBuffer destination{.dst = buffer.data(), .size = buffer.size(), .pos = 0};
      unflushed_size =
          ::ZSTD_compressStream2(context_.get(), &destination, &source, is_last ? ZSTD_e_end : ZSTD_e_flush);
      if (::ZSTD_isError(unflushed_size) != 0) {
        throw std::runtime_error{std::format("zstd compression failed: {}", ::ZSTD_getErrorName(unflushed_size))};
      }
      append_encoded(output, buffer, destination.pos);
    }
  }
  [[nodiscard]] std::size_t get_memory_usage() const noexcept override {
    return std::max(::ZSTD_sizeof_CCtx(context_.get()), min_encoder_size);
  }
  [[nodiscard]] std::size_t get_max_inline_size() const noexcept override {
    return level_ > 9 ? slow_inline_size : fast_inline_size;
  }

 private:
  int level_;
  std::unique_ptr<ZSTD_CCtx, std::size_t (*)(ZSTD_CCtx*)> context_{::ZSTD_createCCtx(), ::ZSTD_freeCCtx};
};

}  // namespace

int get_max_level(content_coding coding) noexcept {
  return std::array{Z_BEST_COMPRESSION, BROTLI_MAX_QUALITY, 19}[std::to_underlying(coding)];
}

std::unique_ptr<encoder> make_encoder(content_coding coding, int level) {
  assert(level >= 1 && level <= get_max_level(coding));
  if (coding == content_coding::gzip) return std::make_unique<gzip_encoder>(level);
  if (coding == content_coding::brotli) return std::make_unique<brotli_encoder>(level);
  return std::make_unique<zstd_encoder>(level);
}

}  // namespace lastcall::http
