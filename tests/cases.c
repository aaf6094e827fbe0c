#include "cases.h"

#include "support.h"

const test_case test_cases[] = {
    /* Gaussians: each arithmetic, and sizes around the limit of a GPU's fused kernel. */
    {SFUMO_U8, 1, "blur --size 5 --sigma 1.1 {border}"},
    {SFUMO_U8, 3, "blur --sigma 2,0.7 {border}"},
    {SFUMO_U8, 4, "blur --size 63 --sigma 40 {border}"},
    {SFUMO_U8, 2, "blur --size 3 --sigma 0.2"},
    {SFUMO_U8, 3, "blur --size 301x67 --sigma 90 {border}"},
    {SFUMO_U16, 3, "blur --sigma 1 {border}"},
    {SFUMO_U16, 1, "blur --sigma 9 {border}"},
    {SFUMO_S16, 2, "blur --size 7x3 {border}"},
    {SFUMO_F32, 1, "blur --size 5 --sigma 1.1 {border}"},
    {SFUMO_F32, 3, "blur --size 15 --sigma 2.5 {border}"},
    {SFUMO_F32, 1, "blur --size 7 {border}"},
    {SFUMO_F64, 1, "blur --size 3"},
    {SFUMO_U8, 3, "unsharp --sigma 0.8 --amount 1.5 {border}"},
    {SFUMO_S16, 1, "unsharp --sigma 9 --amount -0.5 {border}"},

    {SFUMO_U8, 3, "sepfilter --kx {4x1} --ky {1x2} --anchor 3,0 --delta 0.5 --type s16 {border}"},
    {SFUMO_F32, 2, "sepfilter --kx {130x1} --ky {70x1} --anchor 0,69 --delta 3 {border}"},
    {SFUMO_U8, 1, "sobel --dx 1 --type s16 {border}"},
    {SFUMO_S16, 1, "sobel --dx 2 --dy 1 --size 11 --type s16 {border}"},
    {SFUMO_U8, 2, "sobel --dy 1 --size 13 --scale 1e-6 --delta 128 --type u8"},
    {SFUMO_U16, 4, "scharr --dy 1 --scale 1/3 --type f32"},

    {SFUMO_U8, 3, "filter --kernel {3x3} {border}"},
    {SFUMO_F32, 1, "filter --kernel {7x7} --delta -2 {border}"},
    {SFUMO_U16, 4, "filter --kernel {2x5} --anchor 0,4 --type u8 {border}"},
    {SFUMO_S16, 2, "filter --kernel {6x2} --anchor 5,0 --type u16 {border}"},
    {SFUMO_U8, 3, "filter --kernel {14x11} --anchor 2,9 --delta 100 {border}"},
    {SFUMO_U8, 2, "filter --kernel {66x3} --anchor 2,1 {border}"},
    {SFUMO_U8, 1, "laplacian --type s16"},
    {SFUMO_U8, 3, "filter --kernel '-9 0 3; 0 124 -1' --anchor 2,0 --delta -99 {border}"},

    {SFUMO_U8, 3, "box --size 2x1 {border}"},
    {SFUMO_S16, 1, "box --size 4x6 {border}"},
    {SFUMO_U8, 3, "box --size 16 {border}"},
    {SFUMO_U8, 1, "box --size 47x21 {border}"},
    {SFUMO_U16, 1, "box --size 32x8 {border}"},
    {SFUMO_U8, 3, "box --size 65x3 {border}"},
    {SFUMO_S16, 4, "box --size 18x90 {border}"},
    {SFUMO_U16, 2, "box --size 400x120 {border}"},
    {SFUMO_F32, 1, "box --size 5x2 {border}"},

    {SFUMO_U8, 3, "gray"},
    {SFUMO_U16, 4, "gray"},
    {SFUMO_F32, 3, "gray | convert --type s16 --scale -300.5"},
    {SFUMO_S16, 3, "convert --type u8 --scale 1/256 --offset 128 | gray"},
    {SFUMO_U8, 2, "gray"},
    {SFUMO_F64, 2, "convert --scale 1e-40"},

    {SFUMO_U8, 3, "resize --scale 1.7"},
    {SFUMO_U8, 3, "resize --scale 0.21"},
    {SFUMO_U8, 3, "resize --width 12 --height 2"},
    {SFUMO_S16, 4, "resize --width 5 --height 40 --method cubic"},
    {SFUMO_F32, 1, "resize --scale 0.37 --method area"},
    {SFUMO_F32, 1, "resize --width 50 --height 90 --method nearest"},
    {SFUMO_U8, 3, "resize --scale 2.3 --method nearest"},
    {SFUMO_U8, 1, "resize --scale 1.9 --method linear"},
    {SFUMO_U16, 2, "resize --scale 0.6 --method cubic"},
    {SFUMO_F32, 3, "resize --scale 0.8"},
    {SFUMO_U8, 3, "resize --scale 0.5 --method area"},
    {SFUMO_F32, 1, "resize --scale 0.5 --method area"},
    {SFUMO_U8, 3, "resize --scale 2 --method cubic"},
    {SFUMO_U8, 3, "resize --antialias --scale 0.37 --method cubic"},
    {SFUMO_U8, 1, "resize --antialias --width 45 --height 7"},
    {SFUMO_U8, 2, "resize --antialias --fit 90x70 --method linear"},
    {SFUMO_U8, 4, "resize --antialias --short 11 --method area | crop --width 9 --height 8"},

    {SFUMO_U8, 3, "slice --index '1:, 1:-2'"},
    {SFUMO_U8, 3, "slice --index '::-2, ::-1, ::-1'"},
    {SFUMO_U16, 1, "slice --index '::-1, 3:'"},
    {SFUMO_S16, 4, "slice --index 'None, ..., 1::2'"},
    {SFUMO_F32, 2, "slice --index '-1, ::3, 0'"},
    {SFUMO_F64, 3, "slice --index ':, ::2'"},
    {SFUMO_U8, 1, "slice --index 5:2"},

    {SFUMO_U8, 1, "corners --ratio 1"},
    {SFUMO_U8, 3, "blur --size 3 | corners --diff 9 --max 40"},
    {SFUMO_F32, 1, "corners --radius 5 --geom 30 --diff 50 --edge 6"},

    /* Ranks. */
    {SFUMO_U8, 1, "morph --op open --size 5 --shape ellipse"},
    {SFUMO_U8, 3, "dilate --size 4x3 --anchor 0,2 {border}"},
    {SFUMO_F32, 1, "morph --op gradient --shape cross"},
    {SFUMO_U8, 1, "erode --size 31x29 {border}"},
    {SFUMO_S16, 2, "dilate --size 36x8 --iterations 2 {border}"},
    {SFUMO_F32, 3, "erode --size 13 --shape ellipse {border}"},
    {SFUMO_U16, 60, "erode --kernel '1 0 0 1 1 0 0 0 1; 0 0 0 0 0 0 0 0 0; 0 1 1 1 0 0 0 0 0'"},
    {SFUMO_U8, 1, "median --size 5 {border}"},
    {SFUMO_S16, 3, "median"},
    {SFUMO_F32, 1, "median {border}"},
    {SFUMO_U16, 1, "median --size 7 --border wrap"},
    {SFUMO_U8, 2, "median --size 11"},
    {SFUMO_U8, 1, "median --size 17 --border constant --border-value 200"},
    {SFUMO_F32, 1, "median --size 13"},
    {SFUMO_S16, 2, "median --size 9 --border reflect"},
    {SFUMO_F32, 1, "slice --index ':12, :20' | median --size 53"},

    /* Bilateral filters and corners. */
    {SFUMO_U8, 1, "bilateral {border}"},
    {SFUMO_U8, 3, "bilateral --size 9 --sigma-color 90"},
    {SFUMO_U16, 4, "bilateral --size 3 --sigma-color 40000"},
    {SFUMO_S16, 2, "bilateral --size 11 --sigma-color 9000"},
    {SFUMO_F32, 3, "bilateral --sigma-color 70"},
    {SFUMO_U8, 1, "corners --method harris --min-distance 4.5"},
    {SFUMO_F32, 3, "corners --method shi-tomasi --quality 0.2 --edge 2"},
    {SFUMO_U8, 1, "corners --method fast --quality 0.3"},
    {SFUMO_F32, 1, "corners --method fast --diff 20 --min-distance 70 --max 5"},

    /* Warps, pads and crops. */
    {SFUMO_U8, 3, "crop --width 1 --y 0"},
    {SFUMO_U8, 3, "pad --top 3 --left 21 --right 5 {border}"},
    {SFUMO_F64, 1, "pad --bottom 40 --left 1 {border}"},
    {SFUMO_U8, 1, "warp --matrix '1.1 0.2 -9; -0.01 0.9 3; 1e-4 2e-3 1' --height 140 {border}"},
    {SFUMO_U8, 1, "resize --width 208 --height 200 --method nearest | rotate --angle 33"},
    {SFUMO_U8, 3, "warp --matrix '0.3 0.1 4.3; -0.1 0.3 30' --inverse --height 130 {border}"},
    {SFUMO_U8, 4,
     "warp --matrix '1 0 0; 0 1 0; 0.02 0.03 -1' --method cubic --border-value 1,2,3,4"},
    {SFUMO_U16, 3, "rotate --angle -100 --method nearest {border}"},
    {SFUMO_S16, 2, "rotate --angle 2.5 --method lanczos {border}"},
    {SFUMO_F32, 1, "rotate --angle 1 {border}"},
    {SFUMO_F64, 2, "rotate --angle 270 --expand"},
    {SFUMO_U8, 1, "m = calc --expr '[x / 7 - 3, 99 / (x - 128)]'; in | remap --map m {border}"},
    {SFUMO_F32, 2, "remap --map in --method cubic {border}"},
    {SFUMO_S16, 1, "m = resize --width 3 --height 3 --method nearest; in | warp --matrix m"},
    {SFUMO_F64, 1, "a = slice --index '0, 0'; in | rotate --angle a"},

    /* Lookups and reductions. */
    {SFUMO_U8, 1, "threshold --method triangle --mode tozero-inv"},
    {SFUMO_U8, 2, "threshold --method gaussian --size 5 --offset 2.5 --mode trunc"},
    {SFUMO_S16, 2, "threshold --method otsu --type u8"},
    {SFUMO_U8, 4, "equalize --alpha weighted"},
    {SFUMO_U16, 5, "equalize"},
    {SFUMO_U8, 1, "clahe --limit 3 --tiles 3x2"},
    {SFUMO_U16, 2, "clahe --tiles 2x1 --alpha weighted"},
    {SFUMO_U8, 3, "t = histogram; lut --table t"},
    {SFUMO_U16, 1, "histogram --bins 24 --range -64,49088"},
    {SFUMO_F32, 2, "histogram --bins 300 --range -20.5,200"},
    {SFUMO_U8, 3, "stats"},
    {SFUMO_S16, 6, "stats"},
    {SFUMO_F32, 2, "calc --expr '[x[0], exp(x[1] / 4)]' | stats"},
    {SFUMO_F64, 1, "stats"},

    /* Labels. The masks are near the densities at which noise joins into one component. */
    {SFUMO_U8, 1, "components --stats"},
    {SFUMO_U8, 1, "components"},
    {SFUMO_U8, 1, "calc --expr 'x > 150' --type u8 | components"},
    {SFUMO_U8, 1, "calc --expr 'x > 150' --type u8 | components --stats"},
    {SFUMO_U8, 1, "calc --expr 'x > 105' --type u8 | components --connectivity 4"},
    {SFUMO_U8, 1, "calc --expr 'x > 105' --type u8 | components --connectivity 4 --stats"},
    {SFUMO_F32, 1, "components"},
    {SFUMO_U8, 1, "canny --low 100 --high 900"},
    {SFUMO_U8, 3, "canny --low 300 --high 1000"},
    {SFUMO_U8, 2, "canny --low 200.5 --high 700 --l2"},
    {SFUMO_U8, 1, "canny --low 1000 --high 7000 --size 5 --l2"},
    {SFUMO_F32, 2, "canny --low 0.5 --high 900 --l2"},

    /* Colours, and expressions in integers. */
    {SFUMO_U8, 3, "color --to hsv"},
    {SFUMO_U8, 4, "color --from bgr --to lab"},
    {SFUMO_U8, 3, "color --to ycrcb | color --from ycrcb --to bgr"},
    {SFUMO_U8, 3, "color --to hls | inrange --low 0,60,20 --high 120,220,255"},
    {SFUMO_U16, 3, "color --from hls --to lab"},
    {SFUMO_F32, 3, "color --from lab --to hsv"},
    {SFUMO_U8, 3, "normalize --mean 0.4,0.5,0.6 --std 0.2 --layout chw --type f16"},
    {SFUMO_U16, 3, "normalize --mean 0.4,0.5,0.6"},
    {SFUMO_U8, 3, "calc --expr '(x * x[1] + x[2] * (255 - x[1])) / 255' --type u8"},
    {SFUMO_S16, 2, "calc --expr 'min(abs(x[0] - x[1]), 999) * 9 / max(x, 1)' --type s16"},

    /* Other types. */
    {SFUMO_F32, 3, "calc --expr 'x * x * x / 99' --type f16"},
    {SFUMO_F32, 1,
     "a = calc --expr '1 / x' --type f16; calc --expr 'a * x * x * 3e5' | convert --type s32"},
    {SFUMO_F16, 2, "a = calc --expr 'floor(x)' --type bool; calc --expr '[a, x, x[0]]' --type f16"},
    {SFUMO_BOOL, 3, "calc --expr '~x | x[1]' --type bool"},
    {SFUMO_S32, 1, "calc --expr 'x > 99' --type bool | resize --scale 1.4 --method nearest"},
    {SFUMO_S32, 2, "resize --scale 0.7 --method nearest | calc --expr '[x[0] ^ x[1], x[0] // 7]'"},
    {SFUMO_F64, 3, "calc --expr 'where(x > 9, log(x) % 0.3, -x / x[1])' | convert --type f16"},
    {SFUMO_F64, 3, "unsharp --sigma 1.5 {border} | resize --scale 0.3 | convert --type u8"},
    {SFUMO_U16, 2, "filter --kernel {11x3} --anchor 9,0 --delta 0.1 --type f64 {border}"},
    {SFUMO_F64, 5, "sobel --dx 1 --size 5 --scale 0.1 --type f32 {border}"},

    /* Chains, where fusion must keep each stage's rounding and border. */
    {SFUMO_U8, 3,
     "gray | convert --type f32 --scale 1/255 | blur --size 5 --sigma 1.1 {border} | "
     "filter --kernel {3x3} {border}"},
    {SFUMO_U8, 3,
     "convert --scale 1.5 | blur --size 5 {border} | gray | convert --type u16 --scale 99"},
    {SFUMO_U16, 3, "filter --kernel {3x2} {border} | gray"},
    {SFUMO_U8, 3, "box --size 2x1 {border} | resize --scale 1.7 | filter --kernel {3x3} {border}"},
    {SFUMO_U8, 3,
     "blur --sigma 2,0.7 | slice --index '::-1, ::-1, ::-1' | filter --kernel {3x3} {border}"},

    /* Branches: stencils that share an input, that follow others, and that a later node passes by.
     */
    {SFUMO_U8, 1,
     "dx = sobel --dx 1 --type f32 {border}; dy = sobel --dy 1 {border}; "
     "xy = calc --expr 'dx * dy' | box --size 3x5 {border}; calc --expr 'sqrt(abs(xy)) / (dx + "
     "0.5)'"},
    {SFUMO_F32, 1, "a = blur --size 17x9; b = unsharp --sigma 0.8; calc --expr 'a - b'"},
    {SFUMO_U8, 3,
     "a = blur --size 3; b = gray | filter --kernel {3x3} | convert --scale 2; "
     "calc --expr 'max(a, x) - b / 3' --type s16"},
    {SFUMO_U16, 2, "calc --expr '[(x[0] - x[1]) * x[0] / 65533, x[1] * -3 / 255]'"},
    {SFUMO_U8, 3, "calc --expr 'x * x[1] / 255' --type u8"},
    {SFUMO_U16, 2, "calc --expr '[x[1], x[0] / 7]' --type s16 | box"},
    {SFUMO_S16, 4, "calc --expr '[x[3], x[2], x[1], x[0], 5]' | calc --expr 'x * 0.3' --type u8"},

    {SFUMO_U8, 3, "upscale --model {model} --tile 14"},
    {SFUMO_U16, 2, "upscale --model {model} --model-scale 1"},
    {SFUMO_U8, 3, "upscale --model {model graph} --tile 20"},
    {SFUMO_U8, 3, "upscale --model {model transformer} --tile 20"},
    {SFUMO_F32, 3, "resize --width 6 --height 8 | infer --model {model graph}"},
    {SFUMO_F32, 2,
     "resize --width 21 --height 18 | calc --expr 'sqrt(abs(x)) - 1' | infer --model {model "
     "tensors}"},
    {SFUMO_U8, 3, "resize --width 19 --height 23 | infer --model {scores} --top 9"},
    {0},
};

static void append_kernel(sf_text *text, int64_t width, int64_t height, uint64_t *seed) {
    for (int64_t i = 0; i < width * height; i++) {
        double tap = ((double)(sf_random(seed) >> 11) * 0x1p-51 - 1) / (double)(width * height);
        sf_append(text, "%s%.9g", !i ? "'" : i % width ? " " : "; ", tap);
    }
    sf_append(text, "'");
}

char *spell_out(const test_case *test, int border) {
    static const char *const borders[] = {"reflect101", "reflect", "replicate", "wrap",
                                          "constant --border-value 77.6"};
    sf_text text = {0};
    uint64_t seed = 3;
    for (const char *at = test->pipeline; *at;) {
        int64_t width = 0, height = 0;
        if (sf_scan_word(&at, "{border}")) {
            sf_append(&text, "--border %s", borders[border]);
        } else if (sf_scan_word(&at, "{model}")) {
            sf_append(&text, "'%s'", random_model());
        } else if (sf_scan_word(&at, "{scores}")) {
            sf_append(&text, "'%s'", flattening_model());
        } else if (sf_scan_word(&at, "{model transformer}")) {
            sf_append(&text, "'%s'", random_transformer());
        } else if (sf_scan_word(&at, "{model tensors}")) {
            sf_append(&text, "'%s'", tensor_model());
        } else if (sf_scan_word(&at, "{model graph}")) {
            sf_append(&text, "'%s'", random_graph());
        } else if (sf_scan_word(&at, "{")) {
            assert_true(sf_scan_integer(&at, &width) && sf_scan_word(&at, "x") &&
                        sf_scan_integer(&at, &height) && sf_scan_word(&at, "}"));
            append_kernel(&text, width, height, &seed);
        } else {
            sf_append(&text, "%c", *at++);
        }
    }
    assert_false(text.failed);
    return text.data;
}
