/* The arguments of a shader on pictures, as sf_port_arguments. Its output follows its inputs. */
struct picture {
    int64_t offset, row, pixel, channel, item;
    int is_aligned, unused;
};

ARGUMENTS {
    FIRST_ARGUMENTS;
    int width, height, rows, strips, is_aligned, unused;
    picture ports[SF_KERNEL_PORTS];
};

#define TABLE buffers[SF_KERNEL_PORTS - 1] /* the step's constant */

/* `at` is a row, a column and a channel. */
int64_t address_in(int index, int item, ivec3 at) {
    return buffers[index] + ports[index].offset + item * ports[index].item +
           at[0] * ports[index].row + at[1] * ports[index].pixel + at[2] * ports[index].channel;
}

/* For a grid with a row for each row of each item, and `repeats` threads for each pixel. */
bool find_own_sample(int repeats, out int item, out ivec3 at) {
    const int64_t index = int64_t(BLOCK_X) * THREADS + THREAD;
    const int x = index >> 31 != 0 ? int(index / repeats) : quotient(int(index), repeats);
    item = quotient(BLOCK_Y, strips);
    at = ivec3(remainder(BLOCK_Y, strips), x, int(index) - x * repeats);
    return x < width;
}
