# What `cmake --install` gives, of which the tarball and the .deb are made.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# ---- The command, with a man page and completions made from its own help ----

install(TARGETS sfumo)

function(install_help format file folder)
  set(script ${PROJECT_SOURCE_DIR}/scripts/help-as)
  add_custom_command(OUTPUT help/${file}
    COMMAND ${script} ${format} help/${file} ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:sfumo>
    DEPENDS sfumo ${script} VERBATIM)
  target_sources(help_files PRIVATE ${PROJECT_BINARY_DIR}/help/${file})
  install(FILES ${PROJECT_BINARY_DIR}/help/${file} DESTINATION ${folder})
endfunction()

if(NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/help)
  add_custom_target(help_files ALL)
  install_help(man sfumo.1 ${CMAKE_INSTALL_MANDIR}/man1)
  install_help(bash sfumo.bash ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
  install_help(zsh _sfumo ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions)
endif()

# ---- The tarball has the command alone, with its codecs ----

if(SFUMO_BUNDLE)
  include(cmake/linux/bundle.cmake)
  install_bundle(.)
  install(FILES README.md CHANGELOG.md LICENSE DESTINATION .)
  install(DIRECTORY docs DESTINATION . PATTERN *.py EXCLUDE PATTERN __pycache__ EXCLUDE)
  return()
endif()

install(FILES LICENSE TYPE DOC RENAME copyright)
install(DIRECTORY docs/ TYPE DOC)

# ---- The libraries, for CMake and for pkg-config. Both files work wherever the prefix is moved. ----

set_target_properties(sfumo_shared PROPERTIES EXPORT_NAME sfumo)
set_target_properties(sfumo_static PROPERTIES EXPORT_NAME static)
set_target_properties(sfumo_files PROPERTIES EXPORT_NAME files)
install(TARGETS sfumo_shared sfumo_static sfumo_files EXPORT sfumo
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES include/sfumo.h include/sfumo_files.h TYPE INCLUDE)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/sfumo)
write_basic_package_version_file(sfumo-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(EXPORT sfumo NAMESPACE sfumo:: FILE sfumo-targets.cmake DESTINATION ${package_folder})
install(FILES cmake/sfumo-config.cmake ${PROJECT_BINARY_DIR}/sfumo-config-version.cmake
  DESTINATION ${package_folder})

file(RELATIVE_PATH pc_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
set(pc_private_libraries ${system_libraries})
list(TRANSFORM pc_private_libraries REPLACE "^Threads::Threads$" "pthread")
list(TRANSFORM pc_private_libraries REPLACE "^.*/lib([^/]+)\\.(so|a)$" "\\1")
list(JOIN pc_private_libraries " -l" pc_private_libraries)
foreach(name sfumo sfumo_files)
  configure_file(cmake/${name}.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endforeach()

# ---- The .deb ----

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The sfumo authors" CACHE STRING "The .deb's Maintainer field")
set(CPACK_PACKAGE_DESCRIPTION "The sfumo command, the C libraries and their headers.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION graphics)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON) # which also has dpkg run ldconfig
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "ocl-icd-libopencl1, libcjson-dev, libprotobuf-c-dev, libminizip-dev")
include(CPack)
