// Replaces musl's memcmp and bcmp, which go a byte at a time. Rust compares all its strings with them.

#include <stddef.h>
#include <stdint.h>

#define LOAD(type, place) \
    ({ \
        type value; \
        __builtin_memcpy(&value, place, sizeof value); \
        value; \
    })
#define DIFFERS(type, offset) (LOAD(type, a + (offset)) != LOAD(type, b + (offset)))

int bcmp(const void *left, const void *right, size_t length) {
    const unsigned char *a = left, *b = right;
    // The last load overlaps the one before it, which spares a loop over the remaining bytes.
    if (length >= 8) {
        for (size_t offset = 0; offset < length - 8; offset += 8) {
            if (DIFFERS(uint64_t, offset)) return 1;
        }
        return DIFFERS(uint64_t, length - 8);
    }
    if (length >= 4) return DIFFERS(uint32_t, 0) || DIFFERS(uint32_t, length - 4);
    return length > 0 && (DIFFERS(uint8_t, 0) || DIFFERS(uint8_t, length / 2) || DIFFERS(uint8_t, length - 1));
}

int memcmp(const void *left, const void *right, size_t length) {
    const unsigned char *a = left, *b = right;
    size_t offset = 0;
    while (length - offset >= sizeof(size_t) && !DIFFERS(size_t, offset)) offset += sizeof(size_t);
    for (; offset < length; offset++) {
        if (a[offset] != b[offset]) return a[offset] - b[offset];
    }
    return 0;
}
