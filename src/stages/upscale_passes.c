/* Which models a picture goes through on its way to the wanted size. */
#include <math.h>

#include "stages/upscale.h"

/* What a model has enlarged 4 times has no detail that interpolation by so much would lose. */
#define UNSEEN_STRETCH 1.5

static double ratio_of(const sf_upscaling *job) {
    const int64_t *from = job->input->tensor.shape, *to = job->output->tensor.shape;
    return fmax((double)to[0] / (double)from[0], (double)to[1] / (double)from[1]);
}

static double strength_of(const sf_upscale_stage *stage) {
    static const double for_noise[] = {[SFUMO_NO_NOISE] = 1,
                                       [SFUMO_NOISE_0] = 0.5,
                                       [SFUMO_NOISE_1] = 0.7,
                                       [SFUMO_NOISE_2] = 0.85,
                                       [SFUMO_NOISE_3] = 1};
    return sf_number_or(&stage->strength, for_noise[stage->options.noise]);
}

/* A pass costs by the size of its input, whatever its head. So any 2x comes first. */
static sf_passes builtin_passes(const sf_upscaling *job, double ratio, double strength) {
    const sf_upscale_stage *stage = job->stage;
    const bool is_asked = stage->options.noise || sf_is_given(&stage->strength);
    const double stretch = ratio > 4 ? UNSEEN_STRETCH : 1;
    const sf_upscaler *first = NULL;
    double rest = ratio / stretch;
    while (rest > 4)
        rest /= 4;
    if (ratio > 1)
        first = &job->heads[rest > 2 ? SF_HEAD_4X : SF_HEAD_2X];
    else if (strength > 0 && (ratio == 1 || is_asked))
        first = &job->heads[SF_HEAD_1X];
    return (sf_passes){first, &job->heads[SF_HEAD_4X], stretch, strength};
}

sf_passes sf_passes_of(const sf_upscaling *job) {
    const sf_upscale_stage *stage = job->stage;
    const double ratio = ratio_of(job);
    if (job->heads)
        return builtin_passes(job, ratio, job->is_alpha ? 0 : strength_of(stage));
    return (sf_passes){stage->both && (ratio > 1 || !stage->denoiser) ? stage->both
                                                                      : stage->denoiser,
                       stage->scaler ? stage->scaler : stage->both, stage->once ? INFINITY : 1};
}

double sf_gain_of(const sf_upscaling *job) {
    const sf_passes passes = sf_passes_of(job);
    const double ratio = ratio_of(job);
    double gain = passes.first ? sf_upscaler_scale(passes.first) : 1;
    while (gain * passes.stretch < ratio && passes.again && sf_upscaler_scale(passes.again) > 1)
        gain *= sf_upscaler_scale(passes.again);
    return fmax(gain, ratio);
}
