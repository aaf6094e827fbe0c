"""Stands in for a vendor's compiler: build_opencl.py PLATFORM < SOURCE > BINARY.

It ends standard error with a line that names the device and its driver, as stored files do.
"""

import sys
from ctypes import (
    CDLL,
    byref,
    c_char_p,
    c_size_t,
    c_uint,
    c_uint64,
    c_void_p,
    create_string_buffer,
    pointer,
)

PLATFORM_VERSION, PLATFORM_NAME, DEVICE_NAME, DRIVER_VERSION = 0x901, 0x902, 0x102B, 0x102D
BINARY_SIZES, BINARIES = 0x1165, 0x1166

cl = CDLL("libOpenCL.so.1")
cl.clCreateContext.restype = cl.clCreateProgramWithSource.restype = c_void_p


def text_of(query, handle, what):
    text = create_string_buffer(256)
    query(handle, what, c_size_t(len(text)), text, None)
    return text.value.decode()


def name_of(platform):
    return text_of(cl.clGetPlatformInfo, platform, PLATFORM_NAME)


platforms, count, device = (c_void_p * 16)(), c_uint(), c_void_p()
cl.clGetPlatformIDs(len(platforms), platforms, byref(count))
platform = next(p for p in map(c_void_p, platforms[: count.value]) if sys.argv[1] in name_of(p))
cl.clGetDeviceIDs(platform, c_uint64(0xFFFFFFFF), 1, byref(device), None)
context = c_void_p(cl.clCreateContext(None, 1, byref(device), None, None, None))
source = c_char_p(sys.stdin.buffer.read())
program = c_void_p(cl.clCreateProgramWithSource(context, 1, byref(source), None, None))
if cl.clBuildProgram(program, 1, byref(device), b"", None, None):
    sys.exit("the source does not compile")
size = c_size_t()
cl.clGetProgramInfo(program, BINARY_SIZES, c_size_t(8), byref(size), None)
binary = create_string_buffer(size.value)
cl.clGetProgramInfo(program, BINARIES, c_size_t(8), byref(pointer(binary)), None)
sys.stdout.buffer.write(binary.raw)
name, driver = (text_of(cl.clGetDeviceInfo, device, what) for what in (DEVICE_NAME, DRIVER_VERSION))
version = text_of(cl.clGetPlatformInfo, platform, PLATFORM_VERSION)
print(f"{name} ({name_of(platform)}), {driver}, {version}", file=sys.stderr)
