cmake_minimum_required(VERSION 3.21)
project(sfumo VERSION 0.1.0 LANGUAGES C
        DESCRIPTION "Image filters and small convolutional networks on CPU, CUDA, Vulkan and OpenCL")

option(SFUMO_PNG "Read and write PNG, with libpng, ISA-L and zlib" ON)
option(SFUMO_JPEG "Read and write JPEG, with libjpeg-turbo" ON)
option(SFUMO_WEBP "Read and write WebP, with libwebp" ON)
option(SFUMO_PYTHON "Build the Python package, in python/ of the build folder" OFF)
option(SFUMO_TESTS "Build the C tests, with cmocka" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

find_package(Threads REQUIRED)
find_path(CJSON_INCLUDE_DIR cJSON.h PATH_SUFFIXES cjson REQUIRED)
find_library(CJSON_LIBRARY cjson REQUIRED)
find_program(PROTOC_C protoc-c REQUIRED)
find_library(PROTOBUF_C_LIBRARY protobuf-c REQUIRED)
find_path(MINIZIP_INCLUDE_DIR minizip/unzip.h REQUIRED)
find_library(MINIZIP_LIBRARY minizip REQUIRED)
find_library(Z_LIBRARY z REQUIRED)
set(system_libraries Threads::Threads m ${CMAKE_DL_LIBS} ${CJSON_LIBRARY} ${PROTOBUF_C_LIBRARY}
  ${MINIZIP_LIBRARY} ${Z_LIBRARY})

# How all of the project's own code is compiled. Results are the same on every device only if the
# compiler fuses no multiply and add of its own accord.
add_library(sfumo_settings INTERFACE)
target_include_directories(sfumo_settings INTERFACE include src)
target_compile_definitions(sfumo_settings INTERFACE _GNU_SOURCE SF_VERSION="${PROJECT_VERSION}")
target_compile_options(sfumo_settings INTERFACE -ffp-contract=off -fno-math-errno
  -Wall -Wextra -Wmissing-prototypes -Wstrict-prototypes -Wvla -Wno-missing-field-initializers)

set(os posix)
if(WIN32)
  include(cmake/windows/settings.cmake)
endif()

# ---- The library ----

function(embed_kernels function folder)
  file(GLOB files CONFIGURE_DEPENDS ${folder}/* src/ir/arithmetic.h ${ARGN})
  add_custom_command(OUTPUT ${function}.c
    COMMAND ${CMAKE_COMMAND} -DFUNCTION=${function} -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
            -- ${files}
    DEPENDS ${files} cmake/embed.cmake VERBATIM)
endfunction()
embed_kernels(sf_kernel_source src/gpu/kernels
  src/ir/counts.h src/ir/grid_math.h src/ir/moments.h src/ir/portable.h
  src/ir/sorting.h src/ir/warp_math.h)
embed_kernels(sf_fpga_source src/fpga/kernels)

add_custom_command(OUTPUT onnx.pb-c.c onnx.pb-c.h
  COMMAND ${PROTOC_C} -I${PROJECT_SOURCE_DIR}/src/models --c_out=. onnx.proto
  DEPENDS src/models/onnx.proto VERBATIM)
add_custom_target(generated_headers DEPENDS onnx.pb-c.h) # all that clang-tidy needs built

file(GLOB core_sources CONFIGURE_DEPENDS
  src/api/*.c src/base/*.c src/cpu/*.c src/gpu/*.c src/gpu/cuda/*.c src/gpu/opencl/*.c src/ir/*.c
  src/models/*.c src/models/*/*.c src/plan/*.c src/reference/*.c src/run/*.c src/stages/*.c
  src/fpga/*.c src/verify/*.c src/os/*.c src/os/${os}/*.c)
add_library(sfumo_core OBJECT ${core_sources} ${PROJECT_BINARY_DIR}/sf_kernel_source.c
  ${PROJECT_BINARY_DIR}/sf_fpga_source.c ${PROJECT_BINARY_DIR}/onnx.pb-c.c)
target_include_directories(sfumo_core SYSTEM PRIVATE ${CJSON_INCLUDE_DIR} ${MINIZIP_INCLUDE_DIR}
  ${PROJECT_BINARY_DIR})
target_link_libraries(sfumo_core PRIVATE sfumo_settings)
# The sanitizers' preset spares the reference, whose loops would take most of its time.
file(GLOB reference_sources CONFIGURE_DEPENDS src/reference/*.c)
set_source_files_properties(${reference_sources} PROPERTIES COMPILE_FLAGS "${SFUMO_REFERENCE_FLAGS}")
file(GLOB builtin_models models/*.onnx)
set_source_files_properties(src/models/builtin.c PROPERTIES
  COMPILE_DEFINITIONS SF_MODELS="${PROJECT_SOURCE_DIR}/models" OBJECT_DEPENDS "${builtin_models}")
include(cmake/vulkan.cmake)
set(objects $<TARGET_OBJECTS:sfumo_core>)

# The CPU's kernels, once for each instruction set.
file(GLOB kernel_sources CONFIGURE_DEPENDS src/cpu/kernels/*.c)
macro(add_isa name)
  add_library(sfumo_${name} OBJECT ${kernel_sources})
  target_compile_definitions(sfumo_${name} PRIVATE SF_ISA=${name})
  # Predictive commoning keeps taps in registers at the cost of spilling the sums.
  target_compile_options(sfumo_${name} PRIVATE ${ARGN} $<$<C_COMPILER_ID:GNU>:-fno-predictive-commoning>)
  target_link_libraries(sfumo_${name} PRIVATE sfumo_settings)
  list(APPEND objects $<TARGET_OBJECTS:sfumo_${name}>)
endmacro()
if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  add_isa(neon)
else()
  add_isa(baseline)
endif()
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_isa(avx2 -mavx2 -mfma -mf16c -mtune=haswell)
  add_isa(avx512 -mfma -mavx512f -mavx512bw -mavx512dq -mavx512vl)
endif()

add_library(sfumo_shared SHARED ${objects})

# The static library is one object in which every symbol but sfumo_* is local.
if(WIN32) # where the linker cannot make one
  add_library(sfumo_static STATIC EXCLUDE_FROM_ALL ${objects})
else()
  add_custom_command(OUTPUT sfumo.o
    COMMAND ${CMAKE_LINKER} -r -o sfumo.o ${objects}
    COMMAND ${CMAKE_OBJCOPY} --localize-hidden sfumo.o
    DEPENDS ${objects} sfumo_shared COMMAND_EXPAND_LISTS VERBATIM)
  add_library(sfumo_static STATIC ${PROJECT_BINARY_DIR}/sfumo.o)
endif()

foreach(library sfumo_shared sfumo_static)
  target_include_directories(${library} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_libraries(${library} PRIVATE ${system_libraries})
  set_target_properties(${library} PROPERTIES OUTPUT_NAME sfumo LINKER_LANGUAGE C)
endforeach()
set_target_properties(sfumo_shared PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
add_library(sfumo::sfumo ALIAS sfumo_shared)
add_library(sfumo::static ALIAS sfumo_static)

# A project that includes this one gets only the libraries, and so needs no codecs.
if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()

# ---- The library for files ----

file(GLOB file_sources CONFIGURE_DEPENDS src/io/*.c src/io/metadata/*.c src/job/*.c
  src/io/formats/bmp_*.c src/io/formats/tga_*.c)
add_library(sfumo_io OBJECT ${file_sources}
  src/io/formats/boxes.c src/io/formats/npy.c src/io/formats/pfm.c src/io/formats/pnm.c)
target_link_libraries(sfumo_io PUBLIC sfumo_settings ${system_libraries})

function(link_to_files)
  foreach(name ${ARGN})
    find_library(${name}_LIBRARY NAMES ${name} lib${name} REQUIRED)
    target_link_libraries(sfumo_io PUBLIC ${${name}_LIBRARY})
  endforeach()
endfunction()

link_to_files(lcms2 exif expat)
find_path(EXIF_INCLUDE_DIR libexif/exif-data.h REQUIRED)
target_include_directories(sfumo_io SYSTEM PRIVATE ${EXIF_INCLUDE_DIR})
foreach(codec PNG JPEG WEBP)
  target_compile_definitions(sfumo_io PRIVATE SF_WITH_${codec}=$<BOOL:${SFUMO_${codec}}>)
  string(TOLOWER ${codec} prefix)
  if(SFUMO_${codec})
    file(GLOB codec_sources CONFIGURE_DEPENDS src/io/formats/${prefix}_*.c)
    target_sources(sfumo_io PRIVATE ${codec_sources})
  endif()
  if(SFUMO_${codec} AND codec MATCHES "PNG|JPEG")
    find_package(${codec} REQUIRED)
    target_link_libraries(sfumo_io PUBLIC ${codec}::${codec})
  endif()
endforeach()
if(SFUMO_PNG)
  link_to_files(isal)
endif()
include(cmake/modules.cmake)
include(cmake/formats.cmake)
if(SFUMO_WEBP)
  link_to_files(webpdemux webpmux webp)
endif()

# It holds the engine too, whose internals it needs. So a program links one library or the other,
# and CMake refuses a target that has both.
add_library(sfumo_files SHARED ${objects})
target_link_libraries(sfumo_files PRIVATE sfumo_io)
target_include_directories(sfumo_files INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
set_target_properties(sfumo_files PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
add_library(sfumo::files ALIAS sfumo_files)
foreach(library sfumo_shared sfumo_static sfumo_files)
  set_target_properties(${library} PROPERTIES COMPATIBLE_INTERFACE_STRING SFUMO_LIBRARY
    INTERFACE_SFUMO_LIBRARY sfumo)
endforeach()
set_target_properties(sfumo_files PROPERTIES INTERFACE_SFUMO_LIBRARY sfumo_files)

# ---- The command, which with the tests also uses the libraries' internals ----

file(GLOB command_sources CONFIGURE_DEPENDS cli/*.c cli/video/*.c)
list(FILTER command_sources EXCLUDE REGEX "/main\\.c$")
add_library(sfumo_internal STATIC ${objects} ${command_sources})
target_include_directories(sfumo_internal SYSTEM PUBLIC ${CJSON_INCLUDE_DIR})
target_link_libraries(sfumo_internal PUBLIC sfumo_io)
include(cmake/compare.cmake)

add_executable(sfumo cli/main.c)
target_link_libraries(sfumo PRIVATE sfumo_internal)

add_executable(draw_sample examples/draw_sample.c)
target_link_libraries(draw_sample PRIVATE m)

if(SFUMO_PYTHON)
  add_subdirectory(python)
endif()
if(WIN32)
  include(cmake/windows/package.cmake)
elseif(NOT SKBUILD)
  include(cmake/install.cmake)
endif()

if(SFUMO_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
