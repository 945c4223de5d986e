# The tests are most of the cost of a build and of clang-tidy, so they are made cheap under every preset.

# Optimising them would double their compile time. The library that they link stays optimised.
string(APPEND CMAKE_CXX_FLAGS_RELEASE " -Og")

set(CMAKE_UNITY_BUILD ON)
# clang-tidy looks for its settings beside the batch, which is in the build tree.
configure_file(${PROJECT_SOURCE_DIR}/tests/.clang-tidy ${PROJECT_BINARY_DIR}/tests/.clang-tidy COPYONLY)

if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  # GoogleTest's target defines GTEST_HAS_PTHREAD, which the precompiled header has already defined as true.
  add_compile_options(-Wno-macro-redefined)
endif()
