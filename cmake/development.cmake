# Settings for work on Lastcall itself. A project that embeds Lastcall never sees them.
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC inlines Asio's operator new for a coroutine frame but not its operator delete, then calls them a mismatch.
  add_compile_options(-Wno-mismatched-new-delete)
  # A unity batch includes its source files, so GCC takes them for headers and objects to their unnamed namespaces.
  add_compile_options(-Wno-subobject-linkage)
else()
  # By default, Clang takes the system's libstdc++, which may be older than our GCC's.
  if(NOT LASTCALL_GCC)
    set(LASTCALL_GCC g++)
  endif()
  execute_process(COMMAND ${LASTCALL_GCC} -print-libgcc-file-name OUTPUT_VARIABLE libgcc COMMAND_ERROR_IS_FATAL ANY)
  execute_process(COMMAND ${LASTCALL_GCC} -print-file-name=libstdc++.so OUTPUT_VARIABLE libstdcxx
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  file(REAL_PATH ${libstdcxx} libstdcxx)
  cmake_path(GET libgcc PARENT_PATH gcc_directory)
  cmake_path(GET libstdcxx PARENT_PATH CMAKE_BUILD_RPATH)
  string(APPEND CMAKE_CXX_FLAGS " --gcc-install-dir=${gcc_directory}")
  # Clang reports those inside Beast and RapidCheck too. GCC checks ours.
  add_compile_options(-Wno-deprecated-declarations)
endif()
# GCC's -Wconversion leaves signs alone; this makes Clang agree.
add_compile_options(-Wno-sign-conversion)

add_custom_target(lastcall_check_layers ALL COMMAND ${CMAKE_COMMAND} -P ${CMAKE_CURRENT_LIST_DIR}/layers.cmake
                  COMMENT "Checking the direction of dependencies")

find_program(CMAKE_CXX_COMPILER_LAUNCHER ccache)
if(NOT CMAKE_CXX_COMPILER_LAUNCHER)
  unset(CMAKE_CXX_COMPILER_LAUNCHER CACHE)
endif()
