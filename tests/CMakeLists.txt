find_package(GTest CONFIG REQUIRED)
find_package(rapidcheck CONFIG REQUIRED)
pkg_check_modules(brotli_decoder REQUIRED IMPORTED_TARGET libbrotlidec)
include(GoogleTest)

# Adds the program `directory`-tests, which has the tests in `directory` and is linked with the further arguments.
function(lastcall_tests directory)
  file(GLOB sources CONFIGURE_DEPENDS ${directory}/*_test.cpp)
  if(NOT sources)
    return()
  endif()
  add_executable(${directory}-tests ${sources})
  # One translation unit, because about half of the compile time of each unit goes on the same headers.
  set_target_properties(${directory}-tests PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
  target_include_directories(${directory}-tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${directory}-tests PRIVATE ${ARGN} GTest::gmock_main)
  gtest_discover_tests(${directory}-tests DISCOVERY_MODE PRE_TEST)
endfunction()

lastcall_tests(core lastcall::core rapidcheck)
lastcall_tests(os lastcall::os Boost::json)
# The codecs use no thread.
if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize=thread")
  lastcall_tests(http lastcall::lastcall rapidcheck)
endif()

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PRIVATE ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(test_support PUBLIC lastcall::lastcall GTest::gmock OpenSSL::SSL PkgConfig::nghttp2
                      PkgConfig::compression PkgConfig::brotli_decoder)
target_compile_definitions(test_support PUBLIC LASTCALL_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

lastcall_tests(server test_support)
# It replaces operator new, which a sanitizer must keep for itself.
if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize=")
  lastcall_tests(allocation test_support)
endif()
lastcall_tests(service test_support)
lastcall_tests(middleware test_support)
lastcall_tests(client test_support)
lastcall_tests(supervisor test_support lastcall_cli rapidcheck)
lastcall_tests(proxy test_support lastcall_cli)
lastcall_tests(cli test_support lastcall_cli)

# Services that misbehave, for the tests that need a whole process.
add_executable(lastcall-faulty-service service/faulty_service.cpp)
target_link_libraries(lastcall-faulty-service PRIVATE lastcall::lastcall)
add_dependencies(service-tests lastcall-faulty-service lastcall-demo lastcall-hello lastcall-guide lastcall-streams)
add_dependencies(proxy-tests lastcall-command)
add_dependencies(cli-tests lastcall-command lastcall-faulty-service lastcall-demo)

add_subdirectory(interop)
add_subdirectory(examples)
