file(GLOB sources CONFIGURE_DEPENDS *.cpp)
# Only the fuzz preset builds this target. The others define it so that clang-tidy finds it in the compile database.
add_library(fuzz_targets OBJECT EXCLUDE_FROM_ALL ${sources})
target_link_libraries(fuzz_targets PUBLIC lastcall_cli OpenSSL::Crypto PkgConfig::nghttp2)
if(NOT LASTCALL_FUZZ)
  return()
endif()

# Only the libraries are instrumented, so that coverage of the harness does not guide the fuzzer.
foreach(library IN ITEMS lastcall_core lastcall_os lastcall_lastcall lastcall_cli)
  target_compile_options(${library} PRIVATE -fsanitize-coverage=inline-8bit-counters,indirect-calls,pc-table,trace-cmp)
endforeach()

add_executable(lastcall-fuzz)
target_link_libraries(lastcall-fuzz PRIVATE fuzz_targets)
target_link_options(lastcall-fuzz PRIVATE -fsanitize=fuzzer)

# Adds a test that runs `runs` inputs from the seeds of `target`. Each count below takes about two seconds.
function(lastcall_fuzz_test target runs)
  add_test(NAME fuzz.${target} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run.sh --runs ${runs} ${target})
  set_tests_properties(fuzz.${target} PROPERTIES ENVIRONMENT LASTCALL_FUZZER=$<TARGET_FILE:lastcall-fuzz>)
endfunction()

lastcall_fuzz_test(http1 120)
lastcall_fuzz_test(http2 100)
lastcall_fuzz_test(routing 5000)
lastcall_fuzz_test(upstream 5000)
lastcall_fuzz_test(settings 150)
lastcall_fuzz_test(control 1000)
lastcall_fuzz_test(browser 2000)
lastcall_fuzz_test(schema 2000)
lastcall_fuzz_test(client 2000)
