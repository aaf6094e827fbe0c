/* The two functions that the Linux packages' codecs call and GCC 8's runtime lacks. With them, the
 * packages need not carry a C++ runtime. The names are the ABI's. */

_Noreturn void __cxa_throw_bad_array_new_length(void);

_Noreturn void _ZSt28__throw_bad_array_new_lengthv(void) {
    __cxa_throw_bad_array_new_length();
}

double __extendhfdf2(_Float16 half) {
    volatile float single = half; /* or the compiler would call this very function */
    return single;
}
