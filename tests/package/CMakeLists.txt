# A project that consumes Lastcall. It fetches LASTCALL_GIT_URL if that is set, and otherwise finds an installed package.
cmake_minimum_required(VERSION 4.4)
project(consumer LANGUAGES CXX)

if(LASTCALL_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(lastcall GIT_REPOSITORY ${LASTCALL_GIT_URL} GIT_TAG ${LASTCALL_GIT_TAG})
  FetchContent_MakeAvailable(lastcall)

  get_directory_property(subdirectories DIRECTORY ${lastcall_SOURCE_DIR} SUBDIRECTORIES)
  if(NOT subdirectories STREQUAL "${lastcall_SOURCE_DIR}/src")
    message(FATAL_ERROR "An embedded Lastcall should build only src, but builds ${subdirectories}")
  endif()
else()
  find_package(lastcall 0.1 CONFIG REQUIRED)
endif()

foreach(target IN ITEMS lastcall::core lastcall::os lastcall::lastcall)
  if(NOT TARGET ${target})
    message(FATAL_ERROR "${target} is missing")
  endif()
  foreach(property IN ITEMS COMPILE_OPTIONS INTERFACE_COMPILE_OPTIONS)
    get_target_property(options ${target} ${property})
    if(options MATCHES "(^|;)-W")
      message(FATAL_ERROR "${target} exports warning flags: ${options}")
    endif()
  endforeach()
endforeach()

add_executable(consumer consumer.cpp)
target_link_libraries(consumer PRIVATE lastcall::core)

# run.sh extracts hello.cpp from the README.
add_executable(hello hello.cpp)
target_link_libraries(hello PRIVATE lastcall::lastcall)
