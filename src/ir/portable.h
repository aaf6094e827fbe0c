/* What lets a header of functions compile as C, as CUDA and as OpenCL C. */
#ifndef SF_PORTABLE_H
#define SF_PORTABLE_H

#ifdef THREADS

#define SF_PORTABLE INLINE
#define SF_IN_BLOCK LOCAL /* memory that the threads of a block share */
#define SF_IN_BUFFER GLOBAL
#define SF_FETCH_ADD ATOMIC_ADD
#define SF_QUOTIENT divide_exactly
#define SF_LEADING_ZEROS(value) (int)clz((ulong)(value))
#define SFUMO_U8 U8
#define SFUMO_S16 S16
#define SFUMO_F32 F32
#define SFUMO_F64 F64
#ifdef __CUDACC_RTC__
#define clz __clzll
#endif

#else

#include "base/base.h"
#include "ir/arithmetic.h"

#define SF_PORTABLE SF_INLINE
#define SF_IN_BLOCK
#define SF_IN_BUFFER
#define SF_FETCH_ADD(word, value) ((*(word) += (value)) - (value))
#define SF_QUOTIENT(dividend, divisor) ((dividend) / (divisor))
#define SF_LEADING_ZEROS __builtin_clzll

#endif

#endif
