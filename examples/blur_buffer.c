/* Blurs a buffer in place with one call. */
#include <sfumo.h>
#include <stdio.h>

int main(void) {
    unsigned char row[9] = {[4] = 255};
    sfumo_tensor picture = sfumo_picture(row, SFUMO_U8, 9, 1, 1, 0);
    if (sfumo_blur(NULL, &picture, &picture, &(sfumo_blur_options){.sigma = 1})) {
        fprintf(stderr, "%s\n", sfumo_error());
        return 1;
    }
    for (int x = 0; x < 9; x++)
        printf("%d%c", row[x], x < 8 ? ' ' : '\n');
    return 0;
}
