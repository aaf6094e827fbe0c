# What only the package for Windows builds.
enable_language(ASM_NASM)

add_from_source(giflib gif SHARED FILES ?gif_lib.c gif_err.c gif_hash.c gifalloc.c openbsd-*.c
  HEADERS gif_lib.h LICENCE MIT COPYING)

add_from_source(libisal isal STATIC HEADERS include/crc.h include/igzip_lib.h include/types.h
  UNDER isa-l LICENCE BSD-3-Clause LICENSE
  FILES crc/crc_base.c crc/crc_multibinary.asm crc/crc16_*.asm crc/crc32_*.asm
    igzip/adler32_* igzip/encode_df*.c igzip/encode_df_0?.asm igzip/flatten_ll.c igzip/huff_codes.c
    igzip/hufftables_c.c igzip/igzip.c igzip/igzip_*base.c igzip/igzip_icf_body*.* igzip/igzip_inflate.c
    igzip/igzip_*_0?.asm igzip/igzip_*finish.asm igzip/igzip_*multibinary.asm igzip/igzip_body.asm
    igzip/igzip_deflate_hash.asm igzip/proc_heap.asm igzip/rfc1951_lookup.asm)
target_include_directories(isal PRIVATE ${from}/igzip)
target_compile_definitions(isal PRIVATE AS_FEATURE_LEVEL=10 HAVE_AS_KNOWS_AVX512)

add_from_source(cmocka cmocka STATIC FILES src/cmocka.c HEADERS include/cmocka.h)
target_compile_definitions(cmocka PRIVATE HAVE_GCC_THREAD_LOCAL_STORAGE HAVE_INTTYPES_H HAVE_SIGNAL_H
  HAVE_SNPRINTF HAVE_VSNPRINTF)
