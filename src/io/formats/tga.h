/* TGA: a header, a comment, a palette, pixels that may be in runs, and since version 2 a footer,
 * which may point to an extension. Only its decoder and encoder include this. */
#pragma once

#define SIGNATURE "TRUEVISION-XFILE." /* with its zero, it ends the footer */

/* Offsets in the header. */
enum { COMMENT_SIZE, HAS_PALETTE, KIND, FIRST_ENTRY, ENTRIES = 5, ENTRY_BITS = 7 };
enum { WIDTH = 12, HEIGHT = 14, BITS = 16, FLAGS, HEADER_BYTES };

enum { INDEXED = 1, COLOUR, GREY, IN_RUNS = 8 };                          /* kinds */
enum { ALPHA_BITS = 15, FROM_RIGHT = 16, FROM_TOP = 32, RESERVED = 192 }; /* flags */
enum { REPEATS = 128, LONGEST_PACKET = 128, FOOTER_BYTES = 26 };

/* Offsets in the extension, and what that may say of the last channel. */
enum { AUTHOR = 2, COMMENTS = 43, JOB = 379, SOFTWARE = 426, ALPHA_KIND = 494, EXTENSION_BYTES };
enum { NAME_BYTES = 41, LINE_BYTES = 81, LINES = 4 };
enum { UNSTATED = -1, STRAIGHT = 3, PREMULTIPLIED };
