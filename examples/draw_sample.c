/* Draws the picture that `make demo` uses, as PPM on standard output: a sunset over hills, with a
 * chequered flag of hard edges and corners. */
#include <math.h>
#include <stdio.h>

enum { WIDTH = 640, HEIGHT = 360, SAMPLES = 3 };

static double shade(double x, double y, int channel) {
    static const double high[] = {40, 70, 150}, low[] = {250, 170, 90}, sun[] = {255, 240, 190};
    static const double hills[][3] = {{15, 45, 50}, {45, 75, 95}, {105, 105, 135}};
    if (x > 96 && x < 100 && y > 60 && y < 300)
        return 25;
    double wave = y - 60 - 5 * sin((x - 100) / 18);
    if (x >= 100 && x < 220 && wave >= 0 && wave < 80)
        return ((int)(x / 20) + (int)(wave / 20)) % 2 ? 245 : 20;
    for (int n = 0; n < 3; n++)
        if (y > 295 - 35 * n + 18 * sin(x / (70 - 15 * n) + 2 * n) + 3 * sin(x / 9 + n))
            return hills[n][channel];
    if (hypot(x - 450, y - 170) < 55)
        return sun[channel];
    return high[channel] + (low[channel] - high[channel]) * y / 260;
}

int main(void) {
    printf("P6\n%d %d\n255\n", WIDTH, HEIGHT);
    for (int y = 0; y < HEIGHT; y++) {
        for (int x = 0; x < WIDTH; x++) {
            for (int channel = 0; channel < 3; channel++) {
                double sum = 0;
                for (int j = 0; j < SAMPLES; j++)
                    for (int i = 0; i < SAMPLES; i++)
                        sum += shade(x + (i + 0.5) / SAMPLES, y + (j + 0.5) / SAMPLES, channel);
                putchar((int)fmin(sum / (SAMPLES * SAMPLES) + 0.5, 255));
            }
        }
    }
    return fflush(stdout) != 0;
}
