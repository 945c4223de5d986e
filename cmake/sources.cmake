# Adds the source files of some directories to `target`, as the one translation unit named `group`.
#
# Most of a file's compile time goes on Asio's headers, so files are compiled in groups. A group also bounds what the
# compiler can inline. Groups are therefore made of whole directories: neither a file name nor the unity settings of
# a project change the grouping. The directories are relative to src/, and subdirectories are not included.
function(lastcall_add_group target group)
  list(TRANSFORM ARGN REPLACE ".+" "${lastcall_SOURCE_DIR}/src/\\0/*.cpp" OUTPUT_VARIABLE patterns)
  file(GLOB sources CONFIGURE_DEPENDS ${patterns})
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  target_sources(${target} PRIVATE ${sources})
  set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${group})
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
endfunction()
