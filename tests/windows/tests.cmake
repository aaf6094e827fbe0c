# The C tests for Windows: all but those that are about Linux, whose subjects test_system.c has.
set(linux_only board cores endurance fork host nvrtc output)

target_sources(test_support PRIVATE windows/mman.c)
target_include_directories(test_support PUBLIC windows .)
target_compile_options(test_support PUBLIC "SHELL:-include ${CMAKE_CURRENT_LIST_DIR}/posix.h")

file(GLOB tests CONFIGURE_DEPENDS test_*.c windows/test_*.c)
foreach(file ${tests})
  string(REGEX REPLACE ".*/test_(.*)\\.c" "\\1" name ${file})
  if(NOT name IN_LIST linux_only)
    add_executable(test_${name} ${file})
    target_link_libraries(test_${name} PRIVATE test_support)
    add_test(NAME ${name} COMMAND test_${name})
  endif()
endforeach()
target_sources(test_filters PRIVATE filter_kernels.c)
target_link_options(test_faults PRIVATE LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc)
# lld 14 would lead __real_malloc back to the wrapper, so the C runtime is called by its other names.
target_compile_definitions(test_faults PRIVATE __real_malloc=_malloc_base __real_calloc=_calloc_base
  __real_realloc=_realloc_base)

add_executable(example_shared ../examples/blur_buffer.c)
target_link_libraries(example_shared PRIVATE sfumo_shared)
add_test(NAME example_shared COMMAND example_shared)
set_tests_properties(example_shared PROPERTIES PASS_REGULAR_EXPRESSION "^0 1 14 62 102 62 14 1 0")

add_library(plugin MODULE plugin.c)
target_link_libraries(plugin PRIVATE sfumo_shared)
set_target_properties(plugin PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
add_dependencies(test_system plugin)

# For check_package.py.
add_executable(example_file_to_file ../examples/file_to_file.c)
target_link_libraries(example_file_to_file PRIVATE sfumo_files)
add_library(mock_cuda MODULE mock_cuda.c)
target_link_libraries(mock_cuda PRIVATE sfumo_settings)
set_target_properties(mock_cuda PROPERTIES PREFIX "")
