/* Feeds the fuzz target seeded random bytes, for builds without libFuzzer. usage: COUNT */
#include <stdint.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int main(int argc, char **argv) {
    uint8_t data[400];
    uint64_t state = 1;
    if (argc != 2) return EXIT_FAILURE;
    for (long left = atol(argv[1]); left > 0; left--) {
        for (size_t at = 0; at < sizeof data; at++) {
            state = state * 6364136223846793005u + 1442695040888963407u;
            data[at] = (uint8_t)(state >> 56);
        }
        LLVMFuzzerTestOneInput(data, sizeof data);
    }
    return EXIT_SUCCESS;
}
