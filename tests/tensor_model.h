#pragma once

/* The path of a model that moves, multiplies, reduces, normalises and samples two channels. */
const char *tensor_model(void);
