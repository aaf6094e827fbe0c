/* Hands each layer of a network to the method that suits it. */
#include "cpu/network.h"

#include "cpu/tensor_layers.h"

static const sf_layer_method *method_of(const sf_cpu *cpu, const sf_step *step) {
    static const sf_layer_method *const methods[] = {
        &sf_attending,          /* attention and layer normalisation */
        &sf_convolving_in_bf16, /* where the precision allows */
        &sf_convolving_planes,  /* depthwise, and narrow groups */
        &sf_convolving_patches, /* Winograd */
        &sf_convolving_spectra, /* Fourier */
        &sf_convolving,         /* all other convolutions */
        &sf_picking_channels,   /* joins, slices and shuffles */
        &sf_computing_formulas, /* pointwise work */
        &sf_computing_tensors,  /* moves, reductions and products */
        NULL,
    };
    for (const sf_layer_method *const *method = methods; *method; method++)
        if ((*method)->takes(cpu, step))
            return *method;
    return &sf_computing_rows;
}

sfumo_status sf_prepare_cpu_layer(sfumo_device *device, sf_step *step, sf_heap *heap) {
    sf_cpu *cpu = (sf_cpu *)device;
    return method_of(cpu, step)->prepare(cpu, step, heap);
}

sfumo_status sf_launch_cpu_layer(sfumo_device *device, const sf_step *step,
                                 const sf_layer_launch *launch) {
    const sf_cpu *cpu = (sf_cpu *)device;
    bool stored_nan = method_of(cpu, step)->launch(cpu, step, launch);
    return stored_nan && step->refuses_nan ? SF_MET_NAN() : SFUMO_OK;
}
