include(${PROJECT_SOURCE_DIR}/cmake/sources.cmake)

# Declares the library lastcall::`name`. The further arguments are its directories under include/lastcall.
function(lastcall_add_library name)
  set(target lastcall_${name})
  add_library(${target} STATIC)
  add_library(lastcall::${name} ALIAS ${target})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name} POSITION_INDEPENDENT_CODE ON)
  target_compile_features(${target} PUBLIC cxx_std_23)
  target_compile_options(${target} PRIVATE -fno-semantic-interposition)
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  foreach(directory IN LISTS ARGN)
    file(GLOB headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/lastcall/${directory}/*.hpp)
    target_sources(${target} PUBLIC FILE_SET HEADERS BASE_DIRS ${PROJECT_SOURCE_DIR}/include FILES ${headers})
  endforeach()
endfunction()

lastcall_add_library(core core)
lastcall_add_group(lastcall_core core core)
target_link_libraries(lastcall_core PUBLIC Threads::Threads)

lastcall_add_library(os os)
lastcall_add_group(lastcall_os os os os/limits os/net os/process os/systemd)
lastcall_add_group(lastcall_os os_log os/log os/signals)
target_link_libraries(lastcall_os PUBLIC lastcall::core PRIVATE Boost::json)

# By pkg-config, because its CMake package also requires curl and CivetWeb, for parts that are not used.
pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET GLOBAL prometheus-cpp-core)
pkg_check_modules(compression REQUIRED IMPORTED_TARGET GLOBAL zlib libbrotlienc libzstd)
lastcall_add_library(lastcall http io client server middleware service)
lastcall_add_group(lastcall_lastcall http http/http1 http/http2 http/message http/routing http/sse http/websocket)
lastcall_add_group(lastcall_lastcall json http/json http/form http/schema)
# `connection` inlines its whole read and write path, which includes the transport.
lastcall_add_group(lastcall_lastcall connection io server server/connection server/limits)
lastcall_add_group(lastcall_lastcall request server/http1 server/request)
lastcall_add_group(lastcall_lastcall protocols io/tls server/file server/http2 server/sse)
lastcall_add_group(lastcall_lastcall websocket server/websocket server/handoff)
lastcall_add_group(lastcall_lastcall middleware http/compression http/cookie http/multipart middleware middleware/openapi)
lastcall_add_group(lastcall_lastcall service service service/admin service/tasks)
lastcall_add_group(lastcall_lastcall settings service/settings)
lastcall_add_group(lastcall_lastcall client client client/call service/client service/testing)
set_target_properties(lastcall_lastcall PROPERTIES OUTPUT_NAME lastcall)
target_sources(lastcall_lastcall PUBLIC FILE_SET HEADERS FILES ${PROJECT_SOURCE_DIR}/include/lastcall/lastcall.hpp
               ${PROJECT_SOURCE_DIR}/include/lastcall/testing.hpp)
target_link_libraries(lastcall_lastcall PUBLIC lastcall::os Boost::json PRIVATE Boost::url OpenSSL::SSL PkgConfig::nghttp2
                      PkgConfig::prometheus PkgConfig::compression $<BUILD_LOCAL_INTERFACE:CLI11::CLI11>)

if(LASTCALL_CHECK_HEADERS)
  include(${PROJECT_SOURCE_DIR}/cmake/header_checks.cmake)
endif()
if(LASTCALL_COMMAND OR LASTCALL_TESTS)
  add_subdirectory(cli)
endif()
