# How the project's own code is built for Windows.
set(os windows)
set(system_libraries ${CJSON_LIBRARY} ${PROTOBUF_C_LIBRARY} ${MINIZIP_LIBRARY} ${Z_LIBRARY})
target_compile_definitions(sfumo_settings INTERFACE SFUMO_EXPORTS CJSON_HIDE_SYMBOLS)
target_compile_options(sfumo_settings INTERFACE
  "SHELL:-include ${PROJECT_SOURCE_DIR}/src/os/windows/libc.h")

# Programs get UTF-8 words and Linux's size of stack, and lie together with the DLLs that they need.
string(APPEND CMAKE_EXE_LINKER_FLAGS " -Wl,--stack,8388608,-Xlink=-manifest:embed"
  ",-Xlink=-manifestinput:${PROJECT_SOURCE_DIR}/src/os/windows/program.manifest")
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_SHARED_LIBRARY_PREFIX "")
set(CMAKE_IMPORT_LIBRARY_PREFIX "")
set(CMAKE_IMPORT_LIBRARY_SUFFIX .lib)
string(APPEND CMAKE_SHARED_LINKER_FLAGS_RELEASE " -s")
