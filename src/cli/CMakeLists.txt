# All but main is a library, so that tests can drive the supervisor in manual time.
add_library(lastcall_cli STATIC)
lastcall_add_group(lastcall_cli supervisor supervisor supervisor/control supervisor/policy)
lastcall_add_group(lastcall_cli proxy proxy proxy/app)
lastcall_add_group(lastcall_cli gateway proxy/gateway proxy/tunnel proxy/upstream)
lastcall_add_group(lastcall_cli drill drill drill/checks drill/clients drill/report)
lastcall_add_group(lastcall_cli cli cli)
target_include_directories(lastcall_cli PUBLIC ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(lastcall_cli PUBLIC lastcall::lastcall PRIVATE Boost::url OpenSSL::SSL PkgConfig::nghttp2 CLI11::CLI11)

add_executable(lastcall-command main.cpp)
set_target_properties(lastcall-command PROPERTIES OUTPUT_NAME lastcall)
target_compile_definitions(lastcall-command PRIVATE LASTCALL_VERSION="${PROJECT_VERSION}")
target_link_libraries(lastcall-command PRIVATE lastcall_cli)
target_link_options(lastcall-command PRIVATE LINKER:--as-needed)

# The command must start where GCC 16's C++ runtime is not installed, so it carries that runtime. The shared Boost and
# prometheus-cpp still load the system's. Ours is therefore linked whole and exported: they bind to it and not to the
# system's, and exceptions and streams have one implementation. The unwinder, libgcc_s, stays shared for that reason.
option(LASTCALL_STATIC_RUNTIME "Link the C++ runtime into the command" ON)
# A sanitizer must come between a program and its runtime.
if(LASTCALL_STATIC_RUNTIME AND NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize=")
  set_target_properties(lastcall-command PROPERTIES ENABLE_EXPORTS ON)
  target_link_options(lastcall-command PRIVATE -static-libstdc++)
  # Last on the line, so that our copies of std::format win. The runtime's own are C++20, and throw at `{:?}`.
  string(APPEND CMAKE_CXX_STANDARD_LIBRARIES " -Wl,--push-state,--whole-archive,-l:libstdc++.a,--pop-state")
  # std::format calls arithmetic helpers that an older libgcc_s lacks. This archive has those, and no unwinder.
  string(APPEND CMAKE_CXX_STANDARD_LIBRARIES " -lgcc")
endif()
