# The Vulkan backend: compiles its shaders to SPIR-V, and adds them and its code to sfumo_core.
include(${CMAKE_CURRENT_LIST_DIR}/optional.cmake)
optional_part(VULKAN "Run on Vulkan")

# Neither depends on the system that the build is for.
set(vulkan_tools $ENV{VULKAN_SDK} /opt/sfumo-vulkan)
find_program(GLSLANG glslang HINTS ${vulkan_tools} PATH_SUFFIXES bin NO_CMAKE_FIND_ROOT_PATH)
find_path(VULKAN_INCLUDE_DIR vulkan/vulkan_core.h HINTS ${vulkan_tools} PATH_SUFFIXES include
  NO_CMAKE_FIND_ROOT_PATH)
if(VULKAN_INCLUDE_DIR)
  file(STRINGS ${VULKAN_INCLUDE_DIR}/vulkan/vulkan_core.h has_matrices
    REGEX "#define VK_KHR_cooperative_matrix ")
endif()
if(SFUMO_VULKAN AND (NOT GLSLANG OR NOT has_matrices))
  unset(VULKAN_INCLUDE_DIR CACHE)
  unset(GLSLANG CACHE)
  settle(VULKAN OFF
    "glslang 13 and the headers of 1.3.255, or later (run scripts/install-missing build, or set VULKAN_SDK)")
endif()
if(NOT SFUMO_VULKAN)
  target_sources(sfumo_core PRIVATE src/gpu/vulkan/absent.c)
  return()
endif()

# Copies of the headers keep the other files of their folder out of the build.
set(generated ${PROJECT_BINARY_DIR}/vulkan)
file(COPY ${VULKAN_INCLUDE_DIR}/vulkan ${VULKAN_INCLUDE_DIR}/vk_video DESTINATION ${generated}/include
  FILES_MATCHING PATTERN "*.h")

set(enum_headers include/sfumo.h src/gpu/kernels/arguments.h src/gpu/kernels/attention_arguments.h
  src/ir/expression.h src/ir/formula.h src/ir/grid_math.h src/ir/network.h src/ir/tensor_layers.h)
add_custom_command(OUTPUT ${generated}/enums.glsl
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=${generated}/enums.glsl -P cmake/enums.cmake -- ${enum_headers}
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} DEPENDS ${enum_headers} cmake/enums.cmake VERBATIM)

file(GLOB shaders CONFIGURE_DEPENDS src/gpu/vulkan/shaders/*.comp)
file(GLOB shader_headers CONFIGURE_DEPENDS src/gpu/vulkan/shaders/*.glsl)
set(includes "")
set(rows "")
foreach(shader ${shaders})
  cmake_path(GET shader STEM name)
  file(READ ${shader} text)
  set(halves 0)
  set(has_matrices false)
  if(text MATCHES "matrices\\.glsl")
    set(halves 1)
    set(has_matrices true)
  elseif(text MATCHES "features\\.glsl")
    set(halves 0 1)
  endif()
  foreach(half ${halves})
    set(array ${name}_${half})
    add_custom_command(OUTPUT ${generated}/${array}.h
      COMMAND ${GLSLANG} --quiet --target-env vulkan1.2 --glsl-version 460 -DHALF=${half}
              "-P#extension GL_GOOGLE_include_directive : require" -I${generated}
              --vn ${array} -o ${generated}/${array}.h ${shader}
      DEPENDS ${shader} ${shader_headers} ${generated}/enums.glsl VERBATIM)
    target_sources(sfumo_core PRIVATE ${generated}/${array}.h)
    string(APPEND includes "#include \"${array}.h\"\n")
    string(APPEND rows "    {\"${name}\", ${half}, ${has_matrices}, ${array}, sizeof ${array}},\n")
  endforeach()
endforeach()
file(CONFIGURE OUTPUT ${generated}/shaders.c CONTENT
  "#include \"gpu/vulkan/shaders.h\"\n${includes}const sf_shader sf_shaders[] = {\n${rows}    {0}};\n")

file(GLOB vulkan_sources CONFIGURE_DEPENDS src/gpu/vulkan/*.c)
list(FILTER vulkan_sources EXCLUDE REGEX "/absent\\.c$")
target_sources(sfumo_core PRIVATE ${vulkan_sources} ${generated}/shaders.c)
set_source_files_properties(${vulkan_sources} PROPERTIES COMPILE_OPTIONS "-isystem;${generated}/include")
