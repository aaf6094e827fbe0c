# Cross-compiles for Windows x64 with clang, Debian's MinGW headers and Windows' own C runtime, the
# UCRT. GCC will not do: there it does not align the stack for the AVX registers that it spills.
set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR AMD64)
set(CMAKE_C_COMPILER clang)
set(CMAKE_C_COMPILER_TARGET x86_64-w64-mingw32)
set(CMAKE_RC_COMPILER llvm-rc)
set(CMAKE_CROSSCOMPILING_EMULATOR wine)

set(mingw /usr/x86_64-w64-mingw32)
get_filename_component(CMAKE_FIND_ROOT_PATH ${CMAKE_CURRENT_LIST_DIR}/../../build/windows/root ABSOLUTE)
set(CMAKE_PREFIX_PATH /)
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)

set(CMAKE_C_FLAGS_INIT "--sysroot=${mingw} -D_UCRT -D__MSVCRT_VERSION__=0xE00 -D_WIN32_WINNT=0xA00")

# Nothing of GCC's is linked. scripts/install-windows-libraries makes probe and ucrtmath.
foreach(kind EXE SHARED MODULE)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT "-fuse-ld=lld -nodefaultlibs -L${CMAKE_FIND_ROOT_PATH}/lib")
endforeach()
set(CMAKE_C_STANDARD_LIBRARIES "-lmingw32 -lprobe -lucrtmath -lucrt -lmingwex -lkernel32 -ladvapi32"
  CACHE STRING "")
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
