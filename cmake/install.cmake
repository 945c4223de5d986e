# Two components: `command` is bin/lastcall, and `library` is what a program is built against.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

if(LASTCALL_COMMAND)
  install(TARGETS lastcall-command COMPONENT command)
  install(FILES ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/lastcall RENAME copyright
          COMPONENT command)
endif()

# Installs the output of `lastcall` with the further arguments as `path`, below the data directory.
function(lastcall_install_generated path)
  cmake_path(GET path PARENT_PATH directory)
  cmake_path(GET path FILENAME name)
  set(generated ${PROJECT_BINARY_DIR}/generated-${name})
  list(JOIN ARGN " " arguments)
  install(CODE "execute_process(COMMAND [[$<TARGET_FILE:lastcall-command>]] ${arguments}
                                OUTPUT_FILE [[${generated}]] COMMAND_ERROR_IS_FATAL ANY)" COMPONENT command)
  install(FILES ${generated} DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/${directory} RENAME ${name} COMPONENT command)
endfunction()

if(LASTCALL_COMMAND AND NOT CMAKE_CROSSCOMPILING)
  lastcall_install_generated(man/man1/lastcall.1 manual)
  lastcall_install_generated(bash-completion/completions/lastcall completion bash)
  lastcall_install_generated(zsh/vendor-completions/_lastcall completion zsh)
  lastcall_install_generated(fish/vendor_completions.d/lastcall.fish completion fish)
endif()

block()
  set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME library)
  set(package_directory ${CMAKE_INSTALL_LIBDIR}/cmake/lastcall)

  install(TARGETS lastcall_core lastcall_os lastcall_lastcall EXPORT lastcall-targets FILE_SET HEADERS)
  install(EXPORT lastcall-targets NAMESPACE lastcall:: DESTINATION ${package_directory})
  install(FILES ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/liblastcall-dev
          RENAME copyright)

  configure_package_config_file(${CMAKE_CURRENT_LIST_DIR}/lastcall-config.cmake.in lastcall-config.cmake
                                INSTALL_DESTINATION ${package_directory} NO_SET_AND_CHECK_MACRO)
  # Before 1.0, a minor release may break the API.
  write_basic_package_version_file(lastcall-config-version.cmake COMPATIBILITY SameMinorVersion)
  install(FILES ${PROJECT_BINARY_DIR}/lastcall-config.cmake ${PROJECT_BINARY_DIR}/lastcall-config-version.cmake
          DESTINATION ${package_directory})

  # A .pc file uses paths relative to its own location, so an installed tree can be moved.
  set(pc_directory ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig)
  cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_INCLUDEDIR BASE_DIRECTORY ${pc_directory} OUTPUT_VARIABLE pc_to_headers)
  foreach(name IN ITEMS lastcall lastcall-os)
    set(generated ${PROJECT_BINARY_DIR}/pkgconfig/$<CONFIG>/${name}.pc)
    file(READ ${CMAKE_CURRENT_LIST_DIR}/${name}.pc.in template)
    string(CONFIGURE "${template}" content @ONLY)
    file(GENERATE OUTPUT ${generated} CONTENT "${content}")
    install(FILES ${generated} DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/${name}.pc.in)
  endforeach()
endblock()

if(PROJECT_IS_TOP_LEVEL AND LASTCALL_COMMAND)
  include(${CMAKE_CURRENT_LIST_DIR}/package.cmake)
endif()
