# Gives every target one precompiled header, which shortens a Clang build. GCC gains too little from it,
# so the release build has none, and still finds a missing include.

# One set of code generation options is needed, because Clang rejects a header that was compiled with others.
set(uniform_options -fPIC -fno-semantic-interposition)

# Applies the header to the targets of every directory below `parent`.
function(lastcall_reuse_precompiled_header parent)
  get_directory_property(directories DIRECTORY ${parent} SUBDIRECTORIES)
  foreach(directory IN LISTS directories)
    get_directory_property(targets DIRECTORY ${directory} BUILDSYSTEM_TARGETS)
    foreach(target IN LISTS targets)
      get_target_property(type ${target} TYPE)
      if(type MATCHES "^(EXECUTABLE|STATIC_LIBRARY|OBJECT_LIBRARY)$")
        target_compile_options(${target} PRIVATE ${uniform_options})
        target_precompile_headers(${target} REUSE_FROM lastcall_precompiled_header)
      endif()
    endforeach()
    lastcall_reuse_precompiled_header(${directory})
  endforeach()
endfunction()

file(CONFIGURE OUTPUT precompiled_header.cpp CONTENT "")
add_library(lastcall_precompiled_header OBJECT ${PROJECT_BINARY_DIR}/precompiled_header.cpp)
target_compile_options(lastcall_precompiled_header PRIVATE ${uniform_options})
target_precompile_headers(lastcall_precompiled_header PRIVATE ${CMAKE_CURRENT_LIST_DIR}/precompiled.hpp)

lastcall_reuse_precompiled_header(${PROJECT_SOURCE_DIR})
