# The target `header_checks` compiles each public header alone, which finds a missing include of another of ours.
# CMAKE_VERIFY_INTERFACE_HEADER_SETS cannot use the precompiled header, and takes four times as long.

add_library(header_checks OBJECT EXCLUDE_FROM_ALL)
set_target_properties(header_checks PROPERTIES UNITY_BUILD OFF)
target_link_libraries(header_checks PRIVATE lastcall::lastcall)

file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/include/*.hpp)
foreach(header IN LISTS headers)
  file(CONFIGURE OUTPUT header_checks/${header}.cpp CONTENT "#include <${header}>\n")
  target_sources(header_checks PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/header_checks/${header}.cpp)
endforeach()
