/* Functions built from the operations of an expression, so that they too give the same bytes on
 * every device. Each takes and returns the index of a value. Special values are as in C. */
#pragma once

#include "ir/expression.h"

/* An operation of the assembler `code`, whose unused operands are left out: SF_DO(ADD, a, b). */
#define SF_DO(opcode, ...) sf_assemble(code, (sf_instruction){SF_OP_##opcode, __VA_ARGS__})

int sf_negate(sf_assembler *code, int x);
int sf_abs(sf_assembler *code, int x);
int sf_copy_sign(sf_assembler *code, int magnitude, int sign);
int sf_not(sf_assembler *code, int mask);

/* The highest power comes first. */
int sf_polynomial(sf_assembler *code, int x, const float *coefficients, int count);

/* The third or fifth root of a positive, normal number. One step is within 2e-4, and two are within
 * an ulp or two. */
int sf_odd_root(sf_assembler *code, int x, int degree, int steps);

/* Exact. It is shorter for a smaller `ratio`, which the magnitude of x / y never exceeds. */
int sf_fmod(sf_assembler *code, int x, int y, double ratio);

/* docs/graphs.md has their error bounds. */
int sf_exp(sf_assembler *code, int x);
int sf_log(sf_assembler *code, int x);
int sf_pow(sf_assembler *code, int x, int y);
int sf_atan2(sf_assembler *code, int y, int x);
