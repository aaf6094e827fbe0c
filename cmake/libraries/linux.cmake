# What only the Linux packages build.
enable_language(CXX)
target_link_libraries(exif PRIVATE m)

add_library(older_runtime SHARED older_runtime.c)
target_link_libraries(older_runtime PRIVATE -static-libgcc)
install(TARGETS older_runtime)

# Debian's libheif links x265, which is under the GPL, and conda-forge's either does so too or needs
# a recent C++ runtime. This one only decodes, and loads no plugins.
add_from_source(libheif heif SHARED FILES libheif/*.cc libheif/plugins/heif_decoder_libde265.cc
  HEADERS libheif/heif.h UNDER libheif LICENCE LGPL-3.0-or-later COPYING)
set_source_files_properties(${from}/libheif/plugins_unix.cc ${from}/libheif/plugins_windows.cc
  PROPERTIES HEADER_FILE_ONLY ON)
set_source_files_properties(${from}/libheif/heif_colorconversion.cc ${from}/libheif/heif_image.cc
  ${from}/libheif/plugins/heif_decoder_libde265.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
string(REGEX MATCH "([0-9]+)\\.([0-9]+)\\.([0-9]+)$" release ${from})
set(PROJECT_VERSION_MAJOR ${CMAKE_MATCH_1})
set(PROJECT_VERSION_MINOR ${CMAKE_MATCH_2})
set(PROJECT_VERSION_PATCH ${CMAKE_MATCH_3})
configure_file(${from}/libheif/heif_version.h.in libheif/heif_version.h)
install(FILES ${PROJECT_BINARY_DIR}/libheif/heif_version.h DESTINATION include/libheif)

set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set_target_properties(heif PROPERTIES SOVERSION ${PROJECT_VERSION_MAJOR} CXX_VISIBILITY_PRESET hidden
  UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_include_directories(heif PRIVATE ${from}/libheif ${CMAKE_INSTALL_PREFIX}/include)
target_compile_definitions(heif PRIVATE LIBHEIF_EXPORTS HAVE_VISIBILITY HAVE_UNISTD_H HAVE_LIBDE265
  ENABLE_MULTITHREADING_SUPPORT ENABLE_PARALLEL_TILE_DECODING)
target_link_libraries(heif PRIVATE de265 pthread -static-libstdc++ -Wl,--exclude-libs,ALL,--gc-sections)
