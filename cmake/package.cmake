# The `package` target, which fills packages/ in the build tree: a tarball of everything and, where Debian's tools are
# installed, a .deb for each component.
set(CPACK_GENERATOR TGZ)
find_program(LASTCALL_SHLIBDEPS dpkg-shlibdeps)
# A .deb could not declare a Boost that is not the system's.
if(LASTCALL_SHLIBDEPS AND Boost_INCLUDE_DIRS STREQUAL "/usr/include")
  list(APPEND CPACK_GENERATOR DEB)
endif()

set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_FILE_NAME lastcall-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The Lastcall contributors" CACHE STRING "The maintainer that the packages name")
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)

# Two packages, so that the command does not bring Boost's headers and the other -dev packages with it.
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)

set(CPACK_DEBIAN_COMMAND_PACKAGE_NAME lastcall)
set(CPACK_DEBIAN_COMMAND_PACKAGE_SECTION httpd)
set(CPACK_DEBIAN_COMMAND_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_COMMAND_DESCRIPTION
    "The lastcall command holds a service's sockets, restarts it with no request\n\
lost, and replaces it when it crashes or hangs. As a proxy, it does the same\n\
for an HTTP server in any language.")

set(boost_release ${Boost_VERSION_MAJOR}.${Boost_VERSION_MINOR})
set(CPACK_DEBIAN_LIBRARY_PACKAGE_NAME liblastcall-dev)
set(CPACK_DEBIAN_LIBRARY_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_LIBRARY_PACKAGE_DEPENDS
    "libboost${boost_release}-dev, libboost-json${boost_release}-dev, libboost-url${boost_release}-dev, \
libbrotli-dev, libnghttp2-dev (>= 1.52.0-1+deb12u2~), libssl-dev (>= 3), libzstd-dev, pkgconf, prometheus-cpp-dev, \
zlib1g-dev")
set(CPACK_DEBIAN_LIBRARY_PACKAGE_SUGGESTS lastcall)
set(CPACK_DEBIAN_LIBRARY_DESCRIPTION
    "Headers and static libraries for C++23, with files for CMake and pkg-config.\n\
They need GCC 16, from whatever source.")

# CMake's own `package` target would first build every test and example. It is left out if these files are elsewhere.
set(CPACK_OUTPUT_CONFIG_FILE ${PROJECT_BINARY_DIR}/cpack/CPackConfig.cmake)
set(CPACK_SOURCE_OUTPUT_CONFIG_FILE ${PROJECT_BINARY_DIR}/cpack/CPackSourceConfig.cmake)
include(CPack)

add_custom_target(package
  COMMAND ${CMAKE_COMMAND} -E rm -rf ${CPACK_PACKAGE_DIRECTORY}
  COMMAND ${CMAKE_CPACK_COMMAND} --config ${CPACK_OUTPUT_CONFIG_FILE} -C $<CONFIG>
  COMMAND ${CMAKE_COMMAND} -E rm -rf ${CPACK_PACKAGE_DIRECTORY}/_CPack_Packages
  USES_TERMINAL VERBATIM)
add_dependencies(package lastcall-command)
