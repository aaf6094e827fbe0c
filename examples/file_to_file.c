/* Runs a pipeline on each page of a file, and keeps its colours, alpha and metadata. */
#include <sfumo_files.h>
#include <stdio.h>

int main(int count, char **words) {
    if (count != 4) {
        fputs("usage: file_to_file 'PIPELINE' INPUT OUTPUT\n", stderr);
        return 2;
    }
    sfumo_graph *graph = sfumo_graph_create();
    sfumo_add_pipeline(graph, words[1]);
    sfumo_status status = sfumo_run_file(NULL, graph, words[2], words[3], NULL);
    if (status)
        fprintf(stderr, "%s\n", sfumo_error());
    sfumo_graph_free(graph);
    return status != SFUMO_OK;
}
