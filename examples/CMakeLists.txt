# A project of its own, as yours would be. It uses an installed sfumo, or fetches one:
#   cmake -S examples -B out [-DSFUMO_GIT=URL [-DSFUMO_TAG=TAG]]
cmake_minimum_required(VERSION 3.21)
project(sfumo_examples C CXX)

if(SFUMO_GIT)
  set(SFUMO_TAG main CACHE STRING "The commit, tag or branch to fetch")
  include(FetchContent)
  FetchContent_Declare(sfumo GIT_REPOSITORY ${SFUMO_GIT} GIT_TAG ${SFUMO_TAG})
  FetchContent_MakeAvailable(sfumo)
else()
  find_package(sfumo 0.1 REQUIRED)
endif()

foreach(name blur_buffer frames two_inputs upscale_progress)
  add_executable(${name} ${name}.c)
  target_link_libraries(${name} PRIVATE sfumo::sfumo)
endforeach()

if(TARGET sfumo::files) # only an installed sfumo has it
  foreach(name copy_rows file_to_file)
    add_executable(${name} ${name}.c)
    target_link_libraries(${name} PRIVATE sfumo::files)
  endforeach()
endif()

add_executable(blur_buffer_static blur_buffer.c)
target_link_libraries(blur_buffer_static PRIVATE sfumo::static)

# It has no kernels of its own, so it needs CUDA's runtime but not nvcc.
find_path(CUDART_INCLUDE_DIR cuda_runtime_api.h PATHS /usr/local/cuda/include)
find_library(CUDART_LIBRARY NAMES cudart libcudart.so.12 PATHS /usr/local/cuda/lib64)
if(CUDART_INCLUDE_DIR AND CUDART_LIBRARY)
  add_executable(cuda_stream cuda_stream.cu)
  set_source_files_properties(cuda_stream.cu PROPERTIES LANGUAGE CXX)
  target_include_directories(cuda_stream SYSTEM PRIVATE ${CUDART_INCLUDE_DIR})
  target_link_libraries(cuda_stream PRIVATE sfumo::sfumo ${CUDART_LIBRARY})
endif()
