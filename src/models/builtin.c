/* The models in models/, which the assembler takes into the library. */
#include <string.h>

#include "models/model.h"

#define MODELS(X)                      \
    X(scale, "scale2.0x_model")        \
    X(noise0, "noise0_model")          \
    X(noise1, "noise1_model")          \
    X(noise2, "noise2_model")          \
    X(noise3, "noise3_model")          \
    X(both0, "noise0_scale2.0x_model") \
    X(both1, "noise1_scale2.0x_model") \
    X(both2, "noise2_scale2.0x_model") X(both3, "noise3_scale2.0x_model")

#define EMBED(symbol, name)                                                                   \
    __asm__(".pushsection .rodata\nsf_" #symbol ": .incbin \"" SF_MODELS "/" name ".onnx\"\n" \
            "sf_" #symbol "_end: .byte 0\n.popsection");                                      \
    __attribute__((visibility("hidden"))) extern uint8_t sf_##symbol[], sf_##symbol##_end[];
#define ENTRY(symbol, name) {name, sf_##symbol, sf_##symbol##_end},

MODELS(EMBED)

sfumo_status sf_read_builtin(const char *name, sf_heap *heap, sf_model *model) {
    static const struct {
        const char *name;
        uint8_t *start, *end;
    } files[] = {MODELS(ENTRY)};
    for (int i = 0; i < SF_COUNT(files); i++)
        if (!strcmp(files[i].name, name))
            return sf_parse_model(
                &(sf_bytes){files[i].start, (uintptr_t)files[i].end - (uintptr_t)files[i].start},
                "", heap, model);
    return SF_FAIL(SFUMO_BAD_ARGUMENT, "no such model is built in");
}
