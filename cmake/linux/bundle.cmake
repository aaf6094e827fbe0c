# Installs the codecs and their licences under a folder that also gets the command, as bin/sfumo.
function(install_bundle folder)
  file(GLOB libraries ${SFUMO_BUNDLE}/lib/*-sfumo.so*)
  install(FILES ${libraries} DESTINATION ${folder}/lib)
  install(DIRECTORY ${SFUMO_BUNDLE}/licences DESTINATION ${folder})
  install(FILES ${PROJECT_SOURCE_DIR}/cmake/libraries/README.txt DESTINATION ${folder}/licences)
  set_target_properties(sfumo PROPERTIES INSTALL_RPATH $ORIGIN/../lib)
endfunction()
