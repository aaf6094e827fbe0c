/* Copies a file into another format, seven rows at a time. Your own work would go in between. */
#include <sfumo_files.h>
#include <stdio.h>
#include <stdlib.h>

static sfumo_status copy_page(sfumo_reader *reader, int number, sfumo_writer *writer) {
    sfumo_page page;
    sfumo_status status = sfumo_reader_page(reader, number, &page);
    if (status || (status = sfumo_writer_page(writer, &page)))
        return status;
    sfumo_tensor rows = page.pixels;
    rows.data = malloc(7 * (size_t)rows.strides[0]);
    for (int64_t left = page.pixels.shape[0]; left > 0 && !status; left -= 7) {
        rows.shape[0] = left < 7 ? left : 7;
        if (!(status = sfumo_reader_rows(reader, &rows)))
            status = sfumo_writer_rows(writer, &rows);
    }
    free(rows.data);
    return status;
}

int main(int count, char **words) {
    if (count != 3) {
        fputs("usage: copy_rows INPUT OUTPUT\n", stderr);
        return 2;
    }
    sfumo_reader *reader;
    sfumo_writer *writer = NULL;
    sfumo_status status = sfumo_reader_open(words[1], NULL, &reader);
    int pages = sfumo_reader_page_count(reader);
    if (!status)
        status = sfumo_writer_open(words[2], pages, NULL, &writer);
    for (int number = 1; number <= pages && !status; number++)
        status = copy_page(reader, number, writer);
    if (!status) {
        status = sfumo_writer_close(writer);
        writer = NULL;
    }
    if (status)
        fprintf(stderr, "%s\n", sfumo_error());
    sfumo_writer_close(writer); /* an unfinished file is removed */
    sfumo_reader_close(reader);
    return status != SFUMO_OK;
}
