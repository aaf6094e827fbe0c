/* Nodes on pictures, run so that only the inputs and outputs of them all touch main memory.
 *
 * The output is cut into strips of columns; a task is some rows of one. A task asks
 * the last link for one band of rows after another. A link with a window keeps the bands that it
 * has been given in a ring, padded with the border, and asks its source for those it lacks. A link
 * with one reader writes straight into that reader's memory. One with several keeps its latest
 * bands in a ring of its own, so that it computes each once.
 */
#pragma once

#include "cpu/bilateral.h"
#include "cpu/corners.h"
#include "cpu/cpu.h"
#include "cpu/rank.h"
#include "cpu/routine.h"
#include "cpu/sums.h"

enum {
    SF_MAX_LINKS = 32,
    SF_STRIP_MULTIPLE = 64,  /* pixels, so that strips share no cache line */
    SF_HALO_SHARE = 8,       /* a task is at least this many times the halo that it repeats */
    SF_WIDEST_ROW = 1 << 16, /* about the most pixels of a row that a task holds */
    SF_PIECE_WIDTH = 1024,   /* of what shrink.c reads at once */
    SF_PIECE_HEIGHT = 32,
};

/* Rows in a worker's scratch memory. */
typedef struct sf_area {
    int64_t offset, stride;
} sf_area;

/* Other ways to a primitive's result. All but the last are quicker, as they need no floats. */
typedef enum sf_method {
    SF_BY_KIND,
    SF_ON_BYTES,
    SF_RESAMPLING, /* straight to the result's type */
    SF_RANKING,
    SF_LOOKING_UP,
    SF_STRUCTURE,
    SF_SHRINKING
} sf_method;

/* A picture that a link reads. */
typedef struct sf_source {
    int input;     /* of the node */
    int link;      /* that yields it, or -1 */
    int port;      /* of the step, where no link does */
    sf_area given; /* a band of it in its own type */
} sf_source;

typedef struct sf_link {
    const sf_node *node;

    /* Later links come first: obtaining one then never evicts a band that was obtained before. */
    sf_source *sources;
    int source_count;
    int ports[SF_MAX_PORTS]; /* for each input of the node, or -1 */
    int readers;             /* sources that name this link */
    int output;              /* the step's port that it writes, or -1 */
    int kept_slots;          /* bands of its result that it keeps, or 0 */
    sf_area kept, kept_tags;

    sf_method method;
    int channels;           /* of the input */
    sfumo_type ring_type;   /* what the kernels read */
    sfumo_type result_type; /* what they write, to be rounded to the node's type */

    /* Of the picture that it covers. Every block asks, and the node has them four loads away. */
    sfumo_type type;
    int size, out_channels;

    int slots;                           /* bands in the ring; 0 for a map or SF_SHRINKING */
    sf_area ring, tags, outside, window; /* the last two: a constant row, and row pointers */
    bool reads_in_blocks;                /* so it may read a picture in place */
    sf_area line, result;                /* after the column pass, and after both */
    int line_size, twin;                 /* bytes of a sample there; see sf_line */

    const struct sf_byte_filter *on_bytes;
    int kept_bytes; /* what that hands from band to band, for each sample */

    /* For a link that sums floats: its kernel, unless it takes two passes, and their tiles. */
    sf_sum_kernel *one_pass;
    int tile;

    /* An expression that only subtracts two links leaves that to its second source, if that sums
     * floats. Its stores then overlap its sums. */
    bool hands_over, other_first;

    sf_ranking ranking;
    const struct sf_resampling *resampling;
    const struct sf_structure *structure;
    int table_bytes;    /* that a resampling reads for each pixel of a row */
    sf_routine routine; /* of an expression, whose memory is the line */
} sf_link;

/* Gives a link the method on bytes, if a kernel of that fits its node. */
sfumo_status sf_plan_bytes(sf_link *link, const sf_kernels *kernels, sf_heap *heap);

/* The scratch memory of such a link, where its rows yield so many samples, and its
 * sf_edge_samples(). */
int64_t sf_byte_scratch(const sf_link *link, int64_t samples);
int sf_byte_edge(const sf_link *link);

static inline bool sf_sums_floats(const sf_link *link) {
    return !link->method && (link->node->kind == SF_SEPARABLE || link->node->kind == SF_DENSE);
}

/* Gives a resampling its method and its tables. */
sfumo_status sf_plan_resampling(sf_link *link, const sf_kernels *kernels, sf_heap *heap);

typedef struct sf_chain {
    sf_link *links;
    int count;
    int leader; /* the link that reads furthest ahead in a port, and so prefetches it */
    int strip_width, strips; /* in output pixels; the last of each may be smaller */
    double worth;            /* how many workers one item's work would pay for */
    int halo_bands;          /* about the work that a task repeats when it starts */
    int folds;               /* the most bands that folding.c computes as one, or 0 */
    int workers;             /* that have scratch memory; there may be more threads */
    sf_area last;            /* a band of output on its way to the caller */
    bool kernels_prefetch;   /* the leader's kernel spreads the prefetches finer */
    float prefetch_rate;     /* bytes of input for each sample that any link emits */
    int64_t worker_bytes;
} sf_chain;

/* The columns of its input that a link needs for one strip. */
typedef struct sf_columns {
    int first, count;   /* of its output */
    int window, padded; /* under the windows of those; these may pass the picture's sides */
    int begin, end;     /* real pixels to fetch */
    int origin, stored; /* held in each row of the ring: both of the above */
} sf_columns;

/* Whether a node is a resampling for which the ring or lines of even the narrowest strip would be
 * too large. */
bool sf_shrinks_far(const sf_node *node);

/* A wrapped row needs its other end, so it is not cut. But the first link can fetch that end from
 * the picture, and does for the widest rows. */
bool sf_needs_whole_rows(const sf_node *node, bool is_first);

/* How many of these nodes on pictures make one chain with little scratch memory: 1 or more. */
int sf_chain_length(const sf_node *nodes, int count);

/* Whether the branches of these nodes keep in step, so that rings can serve them. */
bool sf_can_link(const sf_node *nodes, int count);

/* Decides which links that sum floats read in place, and which take over a difference. */
void sf_plan_sums(sf_chain *chain, const sf_kernels *kernels);

/* The samples in the lines of a link that sums floats, and its sf_edge_samples(). */
int64_t sf_sum_line(const sf_link *link);
int sf_sum_edge(const sf_link *link);

/* Decides whether a chain is folded. If so, returns how many pixels the rows of its ring hold. */
int sf_plan_folds(sf_chain *chain);

/* Gives each link its node and its sources, and says what it keeps. */
sfumo_status sf_wire_links(sf_chain *chain, const sf_step *step, sf_heap *heap);

/* Whether a filter on bytes that gives f32 would give the same numbers as s16, and faster. */
bool sf_fits_words(const sf_node *node);

sfumo_status sf_prepare_chain(const sf_cpu *cpu, sf_step *step, sf_heap *heap);
void sf_launch_chain(const sf_cpu *cpu, const sf_step *step, const sf_launch *launch);

void sf_find_columns(const sf_chain *chain, int strip, sf_columns *columns);

/* The picture that a link's tasks cover. Peaks yield a table, so they cover their input. */
static inline const sfumo_tensor *sf_covered(const sf_link *link) {
    return link->node->kind == SF_PEAKS ? &link->node->input->tensor : &link->node->output->tensor;
}

/* A picture with the size of those that a node reads. An expression's first input may be none. */
static inline const sfumo_tensor *sf_read_by(const sf_node *node) {
    return node->kind == SF_EXPRESSION ? &node->output->tensor : &node->input->tensor;
}

/* The next band of the chain's input, which is fetched into the cache bit by bit while this one is
 * worked on: the hardware would only start when the copy into a ring asks for it. */
typedef struct sf_prefetch {
    sf_rows next;
    ptrdiff_t row_bytes, at;
    int rows;
    float rate;
} sf_prefetch;

typedef enum sf_sink {
    SF_TO_SCRATCH, /* which kernels may overrun */
    SF_TO_PICTURE,
    SF_PAST_CACHE, /* to a picture, by way of `staging` */
} sf_sink;

/* One band of one link. */
typedef struct sf_band {
    const sf_kernels *kernels;
    const sf_link *link;
    const sf_columns *columns;
    const void *const *input;  /* rows, padded if there is a window, from the first that is read */
    const void *const *direct; /* NULL, or the same rows in the caller's picture: see below */
    int y, rows;
    bool follows;         /* the link's previous band was the one above */
    sf_rows line, result; /* the lines keep their contents between bands */
    sf_sink sink;
    sf_rows out, staging;
    sf_prefetch *prefetch;
    sf_rows ahead; /* for the kernel to prefetch instead, or NULL */
    sf_difference difference;
    sf_peak_list *peaks;
    const sfumo_tensor *picture; /* the chain's first input */
    const sf_rows *sources;      /* for each input of an expression */
    char *scratch;
} sf_band;

/* A link that reads its picture in place needs the ring only for the blocks at the two ends of a
 * row. Returns how many samples at the left or right end those blocks may read. */
int sf_edge_samples(const sf_link *link, bool right);

/* The input rows that a band of a link with a window reads. They may pass the picture's ends. */
sf_span sf_rows_needed(const sf_link *link, int y);

/* Runs the link's kernels, and writes the band in the node's type. */
void sf_compute_band(const sf_band *band);

void sf_filter_bytes(const sf_band *band);
void sf_sum_band(const sf_band *band);
void sf_run_routine(const sf_band *band);
void sf_look_up(const sf_band *band);
void sf_mask_bytes(const sf_band *band);
void sf_compute_resampling(const sf_band *band);
void sf_shrink(const sf_band *band);
void sf_structure_band(const sf_band *band);
