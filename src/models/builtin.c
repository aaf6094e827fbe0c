/* The models in models/, which the assembler takes into the library. */
#include <string.h>

#include "models/model.h"
#include "os/library.h"

#define EMBED(name)                                                                          \
    __asm__(".section " SF_CONSTANT_SECTION "\nsf_" #name ": .incbin \"" SF_MODELS "/" #name \
            ".onnx\"\n"                                                                      \
            "sf_" #name "_end: .byte 0\n.text");                                             \
    __attribute__((visibility("hidden"))) extern uint8_t sf_##name[], sf_##name##_end[]

EMBED(fast);
EMBED(best);

static sf_bytes between(uint8_t *start, const uint8_t *end) {
    return (sf_bytes){start, (uintptr_t)end - (uintptr_t)start};
}

sf_bytes sf_builtin_file(const char *name) {
    return !strcmp(name, "fast")   ? between(sf_fast, sf_fast_end)
           : !strcmp(name, "best") ? between(sf_best, sf_best_end)
                                   : (sf_bytes){0};
}
