# The package, complete and importable, in this folder of the build; or its part of a wheel.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)

file(GLOB native_sources CONFIGURE_DEPENDS native/*.c)
add_library(sfumo_python MODULE ${native_sources})
target_link_libraries(sfumo_python PRIVATE sfumo_internal Python::Module)
set_target_properties(sfumo_python PROPERTIES
  PREFIX "" OUTPUT_NAME _native SUFFIX .abi3.so LIBRARY_OUTPUT_DIRECTORY sfumo)

if(SKBUILD)
  target_link_options(sfumo_python PRIVATE LINKER:--exclude-libs,ALL)
  install(TARGETS sfumo_python DESTINATION sfumo)
  install(TARGETS sfumo DESTINATION sfumo/bin)
  install(FILES _sfumo_launcher.py DESTINATION .)
  if(SFUMO_BUNDLE)
    include(../cmake/linux/bundle.cmake)
    install_bundle(sfumo)
    set_target_properties(sfumo_python PROPERTIES INSTALL_RPATH $ORIGIN/lib)
  endif()
else()
  file(GLOB modules CONFIGURE_DEPENDS sfumo/*.py)
  add_custom_target(sfumo_modules ALL
    COMMAND ${CMAKE_COMMAND} -E copy_if_different ${modules} sfumo
    COMMAND ${CMAKE_COMMAND} -E copy_if_different ${CMAKE_CURRENT_SOURCE_DIR}/_sfumo_launcher.py .
    DEPENDS sfumo_python VERBATIM)
endif()
