# Defines sfumo::sfumo, the shared library; sfumo::static; and sfumo::files, which adds codecs.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/sfumo-targets.cmake)
