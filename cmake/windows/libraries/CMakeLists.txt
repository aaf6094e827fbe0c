# The small libraries that scripts/install-windows-libraries builds from the folders in SOURCES.
# Their own builds need Autotools or Windows, and make much that is not used.
cmake_minimum_required(VERSION 3.21)
project(libraries C ASM_NASM)
add_compile_options($<$<COMPILE_LANGUAGE:C>:-w>)
set(CMAKE_C_FLAGS_RELEASE "-O2 -DNDEBUG")

# Leaves the source's folder in `from`.
macro(add_from_source source name kind)
  cmake_parse_arguments(the "" "LICENCE;UNDER" "FILES;HEADERS" ${ARGN})
  file(GLOB from ${SOURCES}/${source}-*)
  cmake_path(GET from FILENAME release)
  list(TRANSFORM the_FILES PREPEND ${from}/)
  list(TRANSFORM the_HEADERS PREPEND ${from}/)
  file(GLOB files ${the_FILES})
  file(GLOB headers ${the_HEADERS})
  list(FILTER files EXCLUDE REGEX "(_test|_perf|_example|_aliases)\\.c$")
  add_library(${name} ${kind} ${files})
  target_include_directories(${name} PRIVATE ${from} ${from}/include ${PROJECT_BINARY_DIR})
  install(TARGETS ${name})
  install(FILES ${headers} DESTINATION include/${the_UNDER})
  if(the_LICENCE)
    install(FILES ${from}/${the_LICENCE} DESTINATION licences/${release})
  endif()
endmacro()

add_from_source(cjson cjson STATIC FILES cJSON.c HEADERS cJSON.h LICENCE LICENSE)
target_compile_definitions(cjson PRIVATE CJSON_HIDE_SYMBOLS)

add_from_source(protobuf-c protobuf-c STATIC FILES protobuf-c/protobuf-c.c
  HEADERS protobuf-c/protobuf-c.h UNDER protobuf-c LICENCE LICENSE)

add_from_source(zlib minizip STATIC FILES contrib/minizip/*zip.c contrib/minizip/ioapi.c
  HEADERS contrib/minizip/*.h UNDER minizip LICENCE README)
set_source_files_properties(${from}/contrib/minizip/minizip.c PROPERTIES HEADER_FILE_ONLY ON)
set_property(TARGET minizip PROPERTY INCLUDE_DIRECTORIES ${CMAKE_INSTALL_PREFIX}/include)

add_from_source(giflib gif SHARED FILES ?gif_lib.c gif_err.c gif_hash.c gifalloc.c openbsd-*.c
  HEADERS gif_lib.h LICENCE COPYING)

# It is under the LGPL, so it stays a DLL that users can replace, and its source goes with it.
add_from_source(libexif exif SHARED FILES libexif/*.c libexif/*/*.c HEADERS libexif/exif-*.h
  UNDER libexif LICENCE COPYING)
file(GLOB archives ${SOURCES}/libexif_*.tar.?z)
file(WRITE ${PROJECT_BINARY_DIR}/config.h "#define GETTEXT_PACKAGE \"libexif\"\n")
file(WRITE ${PROJECT_BINARY_DIR}/libexif/_stdint.h "#include <stdint.h>\n")
install(FILES ${archives} DESTINATION licences/${release})
install(FILES ${PROJECT_BINARY_DIR}/libexif/_stdint.h DESTINATION include/libexif)

add_from_source(libisal isal STATIC HEADERS include/crc.h include/igzip_lib.h include/types.h
  UNDER isa-l LICENCE LICENSE
  FILES crc/crc_base.c crc/crc_multibinary.asm crc/crc16_*.asm crc/crc32_*.asm
    igzip/adler32_* igzip/encode_df*.c igzip/encode_df_0?.asm igzip/flatten_ll.c igzip/huff_codes.c
    igzip/hufftables_c.c igzip/igzip.c igzip/igzip_*base.c igzip/igzip_icf_body*.* igzip/igzip_inflate.c
    igzip/igzip_*_0?.asm igzip/igzip_*finish.asm igzip/igzip_*multibinary.asm igzip/igzip_body.asm
    igzip/igzip_deflate_hash.asm igzip/proc_heap.asm igzip/rfc1951_lookup.asm)
target_include_directories(isal PRIVATE ${from}/igzip)
target_compile_definitions(isal PRIVATE AS_FEATURE_LEVEL=10 HAVE_AS_KNOWS_AVX512)

add_from_source(cmocka cmocka STATIC FILES src/cmocka.c HEADERS include/cmocka.h)
target_compile_definitions(cmocka PRIVATE HAVE_GCC_THREAD_LOCAL_STORAGE HAVE_INTTYPES_H HAVE_SIGNAL_H
  HAVE_SNPRINTF HAVE_VSNPRINTF)
