#include "base/base.h"

#include <stdarg.h>
#include <string.h>

#include "base/text.h"

static _Thread_local char message[SF_ERROR_SIZE];

const char *sfumo_version(void) {
    return SF_VERSION;
}

const char *sfumo_error(void) {
    return message;
}

void sf_set_error(const char *format, ...) {
    char line[SF_ERROR_SIZE]; /* the arguments may point into `message` */
    va_list arguments;
    va_start(arguments, format);
    sf_vformat(line, sizeof line, format, arguments);
    va_end(arguments);
    sf_make_printable(line);
    memcpy(message, line, strlen(line) + 1);
}

void sf_prefix_error(const char *format, ...) {
    char context[SF_ERROR_SIZE / 2];
    va_list arguments;
    va_start(arguments, format);
    sf_vformat(context, sizeof context, format, arguments);
    va_end(arguments);
    sf_set_error("%s: %s", context, message);
}

uint64_t sf_hash(uint64_t hash, const void *data, size_t size) {
    const uint8_t *bytes = data;
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ bytes[i]) * 0x100000001b3;
    return hash;
}

static uint64_t scramble(uint64_t bits) {
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

uint64_t sf_hash_long(uint64_t hash, const void *data, size_t size) {
    uint64_t lanes[] = {1, 2, 3, 4, 5, 6, 7, 8}, word;
    const uint8_t *bytes = data;
    for (; size >= sizeof lanes; size -= sizeof lanes) {
#pragma GCC unroll 8
        for (int i = 0; i < SF_COUNT(lanes); i++, bytes += sizeof word) {
            memcpy(&word, bytes, sizeof word);
            lanes[i] = scramble(lanes[i] ^ word);
        }
    }
    for (int i = 0; i < SF_COUNT(lanes); i++)
        hash = scramble(hash ^ lanes[i]);
    return sf_hash(hash, bytes, size);
}

uint64_t sf_random(uint64_t *state) {
    return scramble(*state += 0x9e3779b97f4a7c15);
}
