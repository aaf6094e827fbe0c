# Builds the tarball and the wheel against glibc 2.28, and against no other libraries than those that
# scripts/install-linux-libraries has put in the root.
get_filename_component(SFUMO_BUNDLE ${CMAKE_CURRENT_LIST_DIR}/../../build/linux/root ABSOLUTE)
set(CMAKE_C_COMPILER ${SFUMO_BUNDLE}/../tools/bin/x86_64-conda-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER ${SFUMO_BUNDLE}/../tools/bin/x86_64-conda-linux-gnu-g++)

set(CMAKE_FIND_ROOT_PATH ${SFUMO_BUNDLE})
list(APPEND CMAKE_PREFIX_PATH /)
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
