// Tries cross/compare.c with one differing byte at every place, in every length and alignment.

#include <stdio.h>
#include <string.h>
#include <strings.h>

int main(void) {
    unsigned char low[64], high[64];
    for (size_t place = 0; place < sizeof low; place++) {
        memset(low, 0x7f, sizeof low);
        memset(high, 0x7f, sizeof high);
        high[place] = 0x80;
        for (size_t start = 0; start < 9; start++) {
            for (size_t length = 0; start + length <= sizeof low; length++) {
                const unsigned char *a = low + start, *b = high + start;
                int differs = start <= place && place < start + length;
                if (!!bcmp(a, b, length) != differs || memcmp(a, b, length) != -differs ||
                    memcmp(b, a, length) != differs) {
                    printf("wrong for %zu bytes from %zu, differing at %zu\n", length, start, place);
                    return 1;
                }
            }
        }
    }
    return 0;
}
