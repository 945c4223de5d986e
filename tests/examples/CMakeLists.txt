# These tests run the examples as whole programs, in the release build only.
# A test fails if its program was not built because libpq or cpp-httplib is missing.
if(NOT CMAKE_BUILD_TYPE STREQUAL "Release")
  return()
endif()

file(GLOB scripts CONFIGURE_DEPENDS *.test.ts)
foreach(script IN LISTS scripts)
  cmake_path(GET script STEM example)
  add_test(NAME examples.${example} COMMAND node --test --test-timeout=100000 ${script})
  set_tests_properties(examples.${example} PROPERTIES
                       ENVIRONMENT LASTCALL_PROGRAMS=$<TARGET_FILE_DIR:lastcall-command>)
endforeach()
