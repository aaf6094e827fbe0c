/* The operations of a printed expression, as sf_evaluate() defines them, and the ports of the
 * kernels that run one. Operands and results are the bits of their values. */

/* A kernel has a buffer for every port that there may be: its inputs, and then its outputs. */
#define BUFFER(port) GLOBAL uchar *restrict buffer##port
#define PORT_KERNEL                                                                             \
    ENTRY NAME(BUFFER(0), BUFFER(1), BUFFER(2), BUFFER(3), BUFFER(4), BUFFER(5), BUFFER(6),     \
               BUFFER(7), BUFFER(8), BUFFER(9), BUFFER(10), BUFFER(11), BUFFER(12), BUFFER(13), \
               BUFFER(14), BUFFER(15), BUFFER(16), const sf_port_arguments a,                   \
               GLOBAL int *restrict alarms)

/* The first sample of a port's picture in the block's `item`, and then the port. */
#define PORT(port) \
    buffer##port + a.u.ports[port].offset + item *a.u.ports[port].item, &a.u.ports[port]

#define NUMBER(index) a.u.numbers[index]
#define REAL_NUMBER(index) as_float(NUMBER(index))

INLINE long port_offset(const sf_port *port, int x, int y, int channel) {
    return y * port->row + x * port->pixel + channel * port->sample;
}

INLINE uint read_element(GLOBAL const uchar *origin, const sf_port *port, int type, int width,
                         int channels, int index) {
    int pixel = index / channels;
    origin += port_offset(port, pixel % width, pixel / width, index % channels);
    return as_uint(read_sample(type, origin));
}

INLINE float divide_exactly(float dividend, float divisor) {
#if PTX
    float quotient;
    asm("div.rn.f32 %0, %1, %2;" : "=f"(quotient) : "f"(dividend), "f"(divisor));
    return quotient;
#elif ROUNDS_EXACTLY
    return dividend / divisor;
#else
    return long_quotient(dividend, divisor);
#endif
}

/* For a divisor from 1 to 65535, and a dividend that is 0 or far from overflow and underflow. The
 * corrected quotient errs by 2^-22 of its last place, and the true one is no nearer than 2^-17 of
 * that to a tie, so both round alike. */
INLINE uint divide_by_whole(uint dividend, uint divisor, uint reciprocal) {
    float quotient = as_float(dividend) * as_float(reciprocal),
          excess = FUSED(quotient, as_float(divisor), -as_float(dividend));
    return as_uint(FUSED(-excess, as_float(reciprocal), quotient));
}

/* Within 3 ulp, which still leaves divide_by_whole() a margin of four. */
INLINE uint rough_reciprocal(uint divisor) {
#if PTX
    float reciprocal;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(reciprocal) : "f"(as_float(divisor)));
    return as_uint(reciprocal);
#else
    return as_uint(1.0f / as_float(divisor));
#endif
}

INLINE float exact_root(float square) {
#if PTX
    float root;
    asm("sqrt.rn.f32 %0, %1;" : "=f"(root) : "f"(square));
    return root;
#elif ROUNDS_EXACTLY
    return sqrt(square);
#else
    return long_root(square);
#endif
}

/* For a number far from 0 and from infinity, NVIDIA's estimate needs one correction and no test. */
INLINE uint root_of_moderate(uint bits) {
    const float square = as_float(bits);
#if PTX
    float inverse;
    asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(square));
    const float root = square * inverse;
    return as_uint(FUSED(FUSED(-root, root, square), 0.5f * inverse, root));
#else
    return as_uint(exact_root(square));
#endif
}

#define PLAIN(function, a, b) as_uint(function(as_float(a), as_float(b)))
#define MASK(condition) ((condition) ? 0xffffffffu : 0u)

#define OP_ADD(a, b) as_uint(as_float(a) + as_float(b))
#define OP_SUBTRACT(a, b) as_uint(as_float(a) - as_float(b))
#define OP_MULTIPLY(a, b) as_uint(as_float(a) * as_float(b))
#define OP_DIVIDE(a, b) as_uint(divide_exactly(as_float(a), as_float(b)))
#define OP_FMA(a, b, c) as_uint(FUSED(as_float(a), as_float(b), as_float(c)))
#define OP_SQRT(a) as_uint(exact_root(as_float(a)))
#define OP_FLOOR(a) as_uint(floor(as_float(a)))
#define OP_ROUND(a) as_uint(rint(as_float(a)))
#define OP_MIN(a, b) (as_float(a) < as_float(b) ? (a) : (b))
#define OP_MAX(a, b) (as_float(a) > as_float(b) ? (a) : (b))
#define OP_LESS(a, b) MASK(as_float(a) < as_float(b))
#define OP_LESS_EQUAL(a, b) MASK(as_float(a) <= as_float(b))
#define OP_EQUAL(a, b) MASK(as_float(a) == as_float(b))
#define OP_SELECT(a, b, c) ((a) ? (b) : (c))
#define OP_AND(a, b) ((a) & (b))
#define OP_OR(a, b) ((a) | (b))
#define OP_XOR(a, b) ((a) ^ (b))
#define OP_ADD_INT(a, b) ((a) + (b))
#define OP_SHIFT_LEFT(a, bits) ((a) << (bits))
#define OP_SHIFT_RIGHT(a, bits) ((uint)((int)(a) >> (bits)))
#define OP_TO_INT(a) ((uint)(int)as_float(a))
#define OP_TO_FLOAT(a) as_uint((float)(int)(a))
