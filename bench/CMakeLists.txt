# Only the benchmarks need these targets, and they build them by name.
set_property(DIRECTORY PROPERTY EXCLUDE_FROM_ALL ON)

add_executable(lastcall-floor servers/floor.cpp)
add_executable(lastcall-features servers/features.cpp)
target_link_libraries(lastcall-features PRIVATE lastcall::lastcall)
add_executable(lastcall-load load.cpp)
pkg_check_modules(httplib QUIET IMPORTED_TARGET cpp-httplib)
if(httplib_FOUND)
  add_executable(lastcall-httplib-peer servers/graceful/httplib.cpp)
  target_link_libraries(lastcall-httplib-peer PRIVATE PkgConfig::httplib)
endif()
