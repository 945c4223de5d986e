# These tests run real clients and the drill against the demo, in the release build only.
# The sanitizer presets cover the same code with the C++ tests.
if(NOT CMAKE_BUILD_TYPE STREQUAL "Release")
  return()
endif()

file(GLOB scripts CONFIGURE_DEPENDS *.test.ts)
foreach(script IN LISTS scripts)
  cmake_path(GET script STEM client)
  add_test(NAME interop.${client} COMMAND node --test --test-timeout=30000 ${script})
  set_tests_properties(interop.${client} PROPERTIES ENVIRONMENT LASTCALL_DEMO=$<TARGET_FILE:lastcall-demo>)
endforeach()
