/* sfumo's files: PNG, JPEG, WebP, AVIF, JPEG XL, TIFF, GIF, BMP, TGA, PNM, PFM and NPY, with their
 * pages and metadata. HEIC is read, but not written.
 *
 *     sfumo_graph *graph = sfumo_graph_create();
 *     sfumo_add_pipeline(graph, "unsharp | resize --scale 0.5");
 *     if (sfumo_run_file(NULL, graph, "in.tif", "out.jpg", NULL))
 *         puts(sfumo_error());
 *
 * The library sfumo_files also holds all of sfumo.h, so link it instead of the library sfumo.
 * The rules at the top of sfumo.h hold here too. A reader or a writer is for one thread at a time.
 * An output appears whole or not at all. The path "-" is standard input or output.
 */
#ifndef SFUMO_FILES_H
#define SFUMO_FILES_H

#include "sfumo.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum sfumo_keep {
    SFUMO_KEEP_DEFAULT, /* what is public; but all of a file that is written in place */
    SFUMO_KEEP_PUBLIC,  /* no positions or serial numbers */
    SFUMO_KEEP_ALL,
    SFUMO_KEEP_NONE, /* colours are converted to sRGB */
} sfumo_keep;

/* As a compression, it is level 0. */
#define SFUMO_UNCOMPRESSED (-1)

/* The command's options of the same names. Each call takes those that concern it. */
typedef struct sfumo_file_options {
    int page; /* the only one to run, from 1; default: all */
    sfumo_keep metadata;
    bool lenient;      /* read what there is of a damaged file */
    sfumo_batch batch; /* the input is an NPY stack of pictures */

    const char *format;       /* an extension, such as "png", for the output "-" */
    int quality;              /* of JPEG, WebP, AVIF and JPEG XL, 1 to 100 */
    int compression;          /* of PNG, TIFF, AVIF, JPEG XL and lossless WebP, 1 to 9 */
    const double *background; /* three sRGB values from 0 to 1, behind alpha; default: white */

    int (*progress)(void *user, double done);   /* of each page, as in sfumo_run_options */
    void (*warn)(void *user, const char *text); /* of damage, and what a format has no room for */
    void *user;
    uint64_t reserved[8];
} sfumo_file_options;

/* ---- From file to file, as the command does it ---- */

/* Each page is run, and keeps its colours, alpha and metadata. The output's extension gives its
 * format, and a %d in its name a file for each page. A table, such as that of corners, is written
 * as .csv or .npy. The output may be the input. */
SFUMO_API sfumo_status sfumo_run_file(sfumo_device *device, sfumo_graph *graph, const char *input,
                                      const char *output, const sfumo_file_options *options);

/* A NULL name is the input "in", or the graph's last result. */
typedef struct sfumo_named_file {
    const char *name, *path;
    const sfumo_tensor *values; /* in host memory, for a further input that has no path */
} sfumo_named_file;

/* The same, with every input and output, in any order. A further input has one page, which serves
 * all of the first input's, or else as many as that has. If any output fails, none is left.
 * Where every output is a table, the first input may be given several times. Each table then holds
 * the rows of all those files in their order, and is written only if all succeed. */
SFUMO_API sfumo_status sfumo_run_files(sfumo_device *device, sfumo_graph *graph,
                                       const sfumo_named_file *inputs, int input_count,
                                       const sfumo_named_file *outputs, int output_count,
                                       const sfumo_file_options *options);

/* ---- Pages and rows ---- */

/* A page's colour profile, EXIF, XMP, IPTC, resolution and place on the map; and how often its
 * animation plays. */
typedef struct sfumo_metadata sfumo_metadata;

typedef struct sfumo_page {
    sfumo_tensor pixels; /* the type and shape, upright, with packed strides and no data */
    bool has_alpha;      /* the last channel is straight alpha */
    double black, white; /* the samples that show so; both 0 where only the type tells */
    uint32_t delay[2];   /* the seconds for which an animation shows it, as a fraction */
    const sfumo_metadata *metadata; /* or NULL. It lasts until its reader moves on or closes */
    uint64_t reserved[8];
} sfumo_page;

typedef struct sfumo_reader sfumo_reader;

/* Knows the format by the file's content. */
SFUMO_API sfumo_status sfumo_reader_open(const char *path, const sfumo_file_options *options,
                                         sfumo_reader **reader);
SFUMO_API void sfumo_reader_close(sfumo_reader *reader);
SFUMO_API int sfumo_reader_page_count(const sfumo_reader *reader);

/* Goes to a page after the current one, counting from 1, and describes it. */
SFUMO_API sfumo_status sfumo_reader_page(sfumo_reader *reader, int number, sfumo_page *page);

/* Fills `rows`, in host memory, with the page's next rows. It has the page's type and shape, but
 * any height. */
SFUMO_API sfumo_status sfumo_reader_rows(sfumo_reader *reader, const sfumo_tensor *rows);

typedef struct sfumo_writer sfumo_writer;

/* Several pages make an animation if the first has a delay. */
SFUMO_API sfumo_status sfumo_writer_open(const char *path, int page_count,
                                         const sfumo_file_options *options, sfumo_writer **writer);

/* Starts the next page. Its metadata must last until its last row is written, and loses its place
 * on the map if the size has changed. For a format without floats or s16, those need a white. */
SFUMO_API sfumo_status sfumo_writer_page(sfumo_writer *writer, const sfumo_page *page);
SFUMO_API sfumo_status sfumo_writer_rows(sfumo_writer *writer, const sfumo_tensor *rows);

/* Puts the file in place if every row of every page was written, and otherwise fails. A writer
 * keeps its first error, so this one check is enough. */
SFUMO_API sfumo_status sfumo_writer_close(sfumo_writer *writer);

#ifdef __cplusplus
}
#endif

#endif
