# The examples use the manual's syntax for options, which must be quiet under a user's -Wextra.
add_compile_options(-Wmissing-field-initializers)

foreach(name IN ITEMS hello demo guide)
  add_executable(lastcall-${name} ${name}/main.cpp)
  target_link_libraries(lastcall-${name} PRIVATE lastcall::lastcall)
endforeach()
add_executable(lastcall-streams guide/streams.cpp)
target_link_libraries(lastcall-streams PRIVATE lastcall::lastcall)

# The demo's page is included by #embed, which GCC offers ahead of C++26, and which ccache does not see.
set_target_properties(lastcall-demo PROPERTIES CXX_COMPILER_LAUNCHER "")
target_compile_options(lastcall-demo PRIVATE -Wno-c++26-extensions -Wno-c23-extensions)

# The other examples are complete services, which tests/examples drives in the release build.
option(LASTCALL_SERVICE_EXAMPLES "Build the examples webapp, notes, tokens and embed, also in a debug build" OFF)
if(CMAKE_BUILD_TYPE STREQUAL "Debug" AND NOT LASTCALL_SERVICE_EXAMPLES)
  return()
endif()

add_executable(lastcall-webapp webapp/main.cpp)
target_link_libraries(lastcall-webapp PRIVATE lastcall::lastcall)
target_compile_definitions(lastcall-webapp PRIVATE WEBAPP_PUBLIC_DIRECTORY="${CMAKE_CURRENT_SOURCE_DIR}/webapp/public")

add_executable(lastcall-tokens tokens/main.cpp)
target_link_libraries(lastcall-tokens PRIVATE lastcall::lastcall)
add_executable(lastcall-main-loop embed/main_loop.cpp)
target_link_libraries(lastcall-main-loop PRIVATE lastcall::lastcall)

# pkg_check_modules looks again at each run until it finds the library.
pkg_check_modules(libpq QUIET IMPORTED_TARGET libpq)
if(libpq_FOUND)
  add_executable(lastcall-notes notes/main.cpp notes/connection.cpp)
  target_link_libraries(lastcall-notes PRIVATE lastcall::lastcall PkgConfig::libpq OpenSSL::SSL)
endif()

pkg_check_modules(httplib QUIET IMPORTED_TARGET cpp-httplib)
if(httplib_FOUND)
  add_executable(lastcall-httplib embed/httplib.cpp)
  target_link_libraries(lastcall-httplib PRIVATE lastcall::os PkgConfig::httplib)
endif()
