# load_on_first_use(AVIF avif avif/avif.h) builds sfumo_io with a library's header, but does not link
# the library. It defines SF_AVIF_FILES for src/io/module.h, and adds the library's package to what
# the .deb depends on.
function(load_on_first_use name library header)
  find_path(${name}_INCLUDE_DIR ${header})
  find_library(${name}_LIBRARY ${library})
  if(NOT ${name}_INCLUDE_DIR OR NOT ${name}_LIBRARY)
    message(FATAL_ERROR "lib${library} or its ${header} is missing: install them, "
                        "or give -DSFUMO_${name}=OFF")
  endif()

  cmake_path(GET ${name}_LIBRARY PARENT_PATH folder)
  if(WIN32) # what was found is an import library
    file(STRINGS ${${name}_LIBRARY} told REGEX "\\.dll$" LIMIT_COUNT 1)
    string(REGEX MATCH "([A-Za-z0-9_.-]+)$" found "${told}")
    cmake_path(REPLACE_FILENAME folder bin)
  else()
    execute_process(COMMAND ${CMAKE_OBJDUMP} -p ${${name}_LIBRARY} OUTPUT_VARIABLE told)
    string(REGEX MATCH "SONAME +([^\n]+)" found "${told}")
  endif()
  if(NOT found)
    message(FATAL_ERROR "${${name}_LIBRARY} is not a shared library: set ${name}_LIBRARY, "
                        "or give -DSFUMO_${name}=OFF")
  endif()
  set(file ${CMAKE_MATCH_1})

  target_include_directories(sfumo_io SYSTEM PRIVATE ${${name}_INCLUDE_DIR})
  set(files "\"${file}\"")
  if(NOT CMAKE_FIND_ROOT_PATH) # on the systems that a package reaches, anyone might own this folder
    string(APPEND files ",\"${folder}/${file}\"")
  endif()
  target_compile_definitions(sfumo_io PRIVATE SF_${name}_FILES=${files})
  string(REPLACE ".so." "" package ${file})
  string(JOIN ", " depends ${CPACK_DEBIAN_PACKAGE_DEPENDS} ${package})
  set(CPACK_DEBIAN_PACKAGE_DEPENDS ${depends} PARENT_SCOPE)
endfunction()
