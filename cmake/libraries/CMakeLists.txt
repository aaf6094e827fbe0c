# The small libraries that the packages build from Debian's sources, which lie in SOURCES. Their own
# builds need Autotools or Windows, and make much that is not used. Their terms go to LICENCES.
cmake_minimum_required(VERSION 3.21)
project(libraries C)
add_compile_options($<$<COMPILE_LANGUAGE:C,CXX>:-w>)
set(CMAKE_C_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

# LICENCE takes its name in SPDX, and the file with its text. Leaves the source's folder in `from`.
macro(add_from_source source name kind)
  cmake_parse_arguments(the "" "UNDER" "FILES;HEADERS;LICENCE" ${ARGN})
  file(GLOB from ${SOURCES}/${source}-*)
  list(TRANSFORM the_FILES PREPEND ${from}/)
  list(TRANSFORM the_HEADERS PREPEND ${from}/)
  file(GLOB files ${the_FILES})
  file(GLOB headers ${the_HEADERS})
  list(FILTER files EXCLUDE REGEX "(_test|_perf|_example|_aliases|_fuzzer)\\.cc?$")
  add_library(${name} ${kind} ${files})
  target_include_directories(${name} PRIVATE ${from} ${from}/include ${PROJECT_BINARY_DIR})
  install(TARGETS ${name})
  install(FILES ${headers} DESTINATION include/${the_UNDER})
  if(the_LICENCE)
    install_licence(${source} ${name} ${the_LICENCE})
  endif()
endmacro()

# What scripts/licences.py checks. A library under the LGPL takes its source along.
function(install_licence source name licence text)
  cmake_path(GET from FILENAME release)
  file(WRITE ${PROJECT_BINARY_DIR}/${release}/about.txt
    "Licence: ${licence}\nLibraries: lib${name}\nBuilt-by: sfumo, from Debian's ${release}\n")
  if(licence MATCHES LGPL)
    file(GLOB archives ${SOURCES}/${source}_*.tar.?z)
  endif()
  install(FILES ${PROJECT_BINARY_DIR}/${release}/about.txt ${from}/${text} ${archives}
    DESTINATION ${LICENCES}/${release})
endfunction()

add_from_source(cjson cjson STATIC FILES cJSON.c HEADERS cJSON.h LICENCE MIT LICENSE)
target_compile_definitions(cjson PRIVATE CJSON_HIDE_SYMBOLS)

add_from_source(protobuf-c protobuf-c STATIC FILES protobuf-c/protobuf-c.c
  HEADERS protobuf-c/protobuf-c.h UNDER protobuf-c LICENCE BSD-2-Clause LICENSE)

add_from_source(minizip minizip STATIC FILES ioapi.c unzip.c zip.c HEADERS *.h UNDER minizip
  LICENCE Zlib debian/copyright)
set_property(TARGET minizip PROPERTY INCLUDE_DIRECTORIES ${CMAKE_INSTALL_PREFIX}/include)

add_from_source(libexif exif SHARED FILES libexif/*.c libexif/*/*.c HEADERS libexif/exif-*.h
  UNDER libexif LICENCE LGPL-2.1-or-later COPYING)
file(WRITE ${PROJECT_BINARY_DIR}/config.h "#define GETTEXT_PACKAGE \"libexif\"\n")
file(WRITE ${PROJECT_BINARY_DIR}/libexif/_stdint.h "#include <stdint.h>\n")
install(FILES ${PROJECT_BINARY_DIR}/libexif/_stdint.h DESTINATION include/libexif)

string(TOLOWER ${CMAKE_SYSTEM_NAME} system)
include(${system}.cmake)
