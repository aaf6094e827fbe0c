# The target `zip`, which writes the package for Windows to dist/.

set(CMAKE_INSTALL_MESSAGE NEVER)

set(SFUMO_UNOPTIMISED "" CACHE STRING "Instruction sets that a test has no use for, to build quickly")
foreach(name ${SFUMO_UNOPTIMISED})
  target_compile_options(sfumo_${name} PRIVATE -O0)
endforeach()

# Windows has no links that a ZIP could hold. So the command is a DLL, and each of its names is a
# small program beside it.
add_library(sfumo_command SHARED cli/main.c)
target_compile_definitions(sfumo_command PRIVATE main=sfumo_command)
set_source_files_properties(cli/main.c PROPERTIES COMPILE_OPTIONS -Wno-missing-prototypes)
target_link_libraries(sfumo_command PRIVATE sfumo_internal)
target_link_options(sfumo_command PRIVATE LINKER:-Xlink=-export:sfumo_command)
add_executable(launcher ${CMAKE_CURRENT_LIST_DIR}/launcher.c)
target_link_libraries(launcher PRIVATE sfumo_command)
foreach(name sfumo waifu2x-converter-cpp waifu2x-ncnn-vulkan realcugan-ncnn-vulkan
             realesrgan-ncnn-vulkan upscayl-bin)
  install(PROGRAMS $<TARGET_FILE:launcher> DESTINATION . RENAME ${name}.exe)
endforeach()

# The tests' sfumo.exe gets an import library too, which must not replace that of sfumo.dll.
set_target_properties(sfumo PROPERTIES ARCHIVE_OUTPUT_NAME sfumo_program)

file(GLOB codecs ${CMAKE_FIND_ROOT_PATH}/bin/*.dll)
file(COPY ${codecs} DESTINATION ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
install(FILES ${codecs} $<TARGET_FILE:sfumo_command> README.md LICENSE DESTINATION .)
install(TARGETS sfumo_shared sfumo_files RUNTIME DESTINATION . ARCHIVE DESTINATION lib)
install(DIRECTORY docs include ${CMAKE_FIND_ROOT_PATH}/licences DESTINATION . PATTERN *.py EXCLUDE)
install(FILES cmake/libraries/README.txt DESTINATION licences)

set(package sfumo-${PROJECT_VERSION}-windows-x64)
add_custom_target(zip
  COMMAND ${CMAKE_COMMAND} -E rm -rf ${package}
  COMMAND ${CMAKE_COMMAND} --install . --prefix ${package}
  COMMAND python3 ${PROJECT_SOURCE_DIR}/scripts/licences.py check ${package}
  COMMAND ${CMAKE_COMMAND} -E make_directory ${PROJECT_SOURCE_DIR}/dist
  COMMAND ${CMAKE_COMMAND} -E tar cf ${PROJECT_SOURCE_DIR}/dist/${package}.zip --format=zip ${package}
  DEPENDS launcher sfumo_shared sfumo_files VERBATIM)
