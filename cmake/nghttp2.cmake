# Distributions backport security fixes without changing the version, so the functions that those fixes added are
# checked by symbol.
include(CheckCXXSymbolExists)

pkg_check_modules(nghttp2 REQUIRED IMPORTED_TARGET GLOBAL libnghttp2>=1.52)
block()
  set(CMAKE_REQUIRED_LIBRARIES PkgConfig::nghttp2)
  foreach(symbol IN ITEMS nghttp2_option_set_stream_reset_rate_limit nghttp2_option_set_max_continuations)
    check_cxx_symbol_exists(${symbol} nghttp2/nghttp2.h LASTCALL_HAS_${symbol})
    if(NOT LASTCALL_HAS_${symbol})
      unset(LASTCALL_HAS_${symbol} CACHE) # The check runs again after an upgrade.
      message(FATAL_ERROR "nghttp2 ${nghttp2_VERSION} lacks ${symbol}. Lastcall needs nghttp2 1.61 or later, or 1.52 "
                          "or later with the fixes for CVE-2023-44487 and CVE-2024-28182.")
    endif()
  endforeach()
endblock()
