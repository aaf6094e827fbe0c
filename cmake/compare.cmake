# The page that --compare fills in, as the function sf_page_source().
add_custom_command(OUTPUT sf_page_source.c
  COMMAND ${CMAKE_COMMAND} -DFUNCTION=sf_page_source -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
          -- ${PROJECT_SOURCE_DIR}/cli/compare.html
  DEPENDS cli/compare.html cmake/embed.cmake VERBATIM)
target_sources(sfumo_internal PRIVATE ${PROJECT_BINARY_DIR}/sf_page_source.c)
