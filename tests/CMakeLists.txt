find_path(CMOCKA_INCLUDE_DIR cmocka.h REQUIRED)
find_library(CMOCKA_LIBRARY cmocka REQUIRED)

add_library(test_support STATIC support.c cases.c random_graphs.c random_stages.c random_expressions.c
                                random_transformer.c tensor_model.c)
target_include_directories(test_support PUBLIC ${PROJECT_SOURCE_DIR})
target_include_directories(test_support SYSTEM PUBLIC ${CMOCKA_INCLUDE_DIR} ${PROJECT_BINARY_DIR})
target_link_libraries(test_support PUBLIC sfumo_internal ${CMOCKA_LIBRARY})

if(WIN32)
  include(windows/tests.cmake)
  return()
endif()

foreach(name primitives branches chains filters graphs names resampling pitfalls api cache cores faults float_mode verify nvrtc board streams
             output overflow threads endurance scratch host fork regions pieces stacks structure
             gpu_filters team)
  add_executable(test_${name} test_${name}.c)
  target_link_libraries(test_${name} PRIVATE test_support)
  if(NOT name STREQUAL nvrtc) # test_other_gpus.py runs that, with the oldest and the newest
    add_test(NAME ${name} COMMAND test_${name})
  endif()
endforeach()
target_sources(test_filters PRIVATE filter_kernels.c)
target_link_options(test_faults PRIVATE LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=posix_memalign)
target_link_options(test_output PRIVATE LINKER:--wrap=access)
target_link_options(test_fork PRIVATE LINKER:--wrap=pthread_mutex_lock)
set_tests_properties(fork PROPERTIES SKIP_RETURN_CODE 77)

# Each input that a fuzzer once failed on is replayed.
add_executable(fuzz fuzz/fuzz.c)
target_link_libraries(fuzz PRIVATE test_support)
if(CMAKE_C_FLAGS MATCHES SF_WITH_LIBFUZZER)
  target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
endif()
file(GLOB fuzzed RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/fuzz/found CONFIGURE_DEPENDS fuzz/found/*)
foreach(target ${fuzzed})
  file(GLOB findings CONFIGURE_DEPENDS fuzz/found/${target}/*)
  add_test(NAME fuzz_${target} COMMAND fuzz ${findings})
  set_tests_properties(fuzz_${target} PROPERTIES ENVIRONMENT SFUMO_FUZZ=${target})
endforeach()
# The layer that makes an OpenCL device as strict as an FPGA board.
add_library(strict SHARED strict.c)
target_link_libraries(strict PRIVATE sfumo_settings ${CMAKE_DL_LIBS})
target_link_libraries(test_board PRIVATE strict)
target_compile_definitions(test_board PRIVATE SFUMO_COMMAND="$<TARGET_FILE:sfumo>")
add_dependencies(test_board sfumo)

# The public header and each library are enough for a program.
foreach(kind shared static)
  add_executable(example_${kind} ../examples/blur_buffer.c)
  target_link_libraries(example_${kind} PRIVATE sfumo_${kind})
  add_test(NAME example_${kind} COMMAND example_${kind})
  set_tests_properties(example_${kind} PROPERTIES PASS_REGULAR_EXPRESSION "^0 1 14 62 102 62 14 1 0")

  # They are enough for a plugin too, which test_host loads and unloads.
  add_library(plugin_${kind} MODULE plugin.c)
  target_link_libraries(plugin_${kind} PRIVATE sfumo_${kind})
  string(TOUPPER PLUGIN_${kind} macro)
  target_compile_definitions(test_host PRIVATE ${macro}="$<TARGET_FILE:plugin_${kind}>")
  add_dependencies(test_host plugin_${kind})
endforeach()

# For test_files_library.py.
foreach(name two_inputs file_to_file copy_rows)
  add_executable(example_${name} ../examples/${name}.c)
  target_link_libraries(example_${name} PRIVATE sfumo_files)
endforeach()

# The loader that makes a Vulkan device play others, for test_vulkan.py.
if(SFUMO_VULKAN)
  add_library(mock_vulkan SHARED mock_vulkan.c)
  target_include_directories(mock_vulkan SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/vulkan/include)
  target_link_libraries(mock_vulkan PRIVATE sfumo_settings ${CMAKE_DL_LIBS})
  set_target_properties(mock_vulkan PROPERTIES OUTPUT_NAME vulkan SUFFIX .so.1
    LIBRARY_OUTPUT_DIRECTORY mock)
endif()
