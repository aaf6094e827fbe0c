# cmake -DFUNCTION=... -P embed.cmake -- FILE...
# Writes FUNCTION.c, whose function of that name returns the text of each file, by its base name.
set(arrays "")
set(lookups "")
math(EXPR last "${CMAKE_ARGC} - 1")
foreach(index RANGE ${last})
  if(past_dashes)
    get_filename_component(name "${CMAKE_ARGV${index}}" NAME)
    file(READ "${CMAKE_ARGV${index}}" hex HEX)
    string(REGEX REPLACE "(..)" "0x\\1," bytes "${hex}")
    string(APPEND arrays "static const char file${index}[] = {${bytes}0};\n")
    string(APPEND lookups "    if (!strcmp(name, \"${name}\"))\n        return file${index};\n")
  elseif(CMAKE_ARGV${index} STREQUAL "--")
    set(past_dashes TRUE)
  endif()
endforeach()
file(WRITE "${FUNCTION}.c" "#include <string.h>\nconst char *${FUNCTION}(const char *name);\n${arrays}"
     "const char *${FUNCTION}(const char *name) {\n${lookups}    return \"#error no such file\\n\";\n}\n")
