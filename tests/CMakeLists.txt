find_path(CMOCKA_INCLUDE_DIR cmocka.h REQUIRED)
find_library(CMOCKA_LIBRARY cmocka REQUIRED)

add_library(test_support STATIC support.c cases.c)
target_include_directories(test_support PUBLIC ${PROJECT_SOURCE_DIR})
target_include_directories(test_support SYSTEM PUBLIC ${CMOCKA_INCLUDE_DIR})
target_link_libraries(test_support PUBLIC sfumo_internal ${CMOCKA_LIBRARY})

foreach(name primitives chains pitfalls api cache cores verify nvrtc)
  add_executable(test_${name} test_${name}.c)
  target_link_libraries(test_${name} PRIVATE test_support)
  add_test(NAME ${name} COMMAND test_${name})
endforeach()
set_tests_properties(nvrtc PROPERTIES SKIP_RETURN_CODE 77)

# The public header and each library are enough for a program.
foreach(kind shared static)
  add_executable(example_${kind} ../examples/blur_buffer.c)
  target_link_libraries(example_${kind} PRIVATE sfumo_${kind})
  add_test(NAME example_${kind} COMMAND example_${kind})
  set_tests_properties(example_${kind} PROPERTIES PASS_REGULAR_EXPRESSION "^0 1 14 62 102 62 14 1 0")
endforeach()
