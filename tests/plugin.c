/* A plugin for the tests of unloading, which is built with each of the two libraries. */
#include <sfumo.h>

enum { SIDE = 1024 }; /* enough for several threads */

__attribute__((visibility("default"))) sfumo_status blur_in_plugin(sfumo_device **left_open);

/* On the default device, or on a new one that the plugin never closes. */
sfumo_status blur_in_plugin(sfumo_device **left_open) {
    static uint8_t pixels[SIDE][SIDE];
    sfumo_tensor picture = sfumo_picture(pixels, SFUMO_U8, SIDE, SIDE, 1, 0);
    if (left_open && sfumo_device_open("cpu", &(sfumo_device_options){.threads = 8}, left_open))
        return SFUMO_DEVICE_ERROR;
    return sfumo_blur(left_open ? *left_open : NULL, &picture, &picture,
                      &(sfumo_blur_options){.sigma = 2});
}
