#include "drawing.h"

#include <errno.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* dot's time grows steeply with a graph's size and with the ranks that its edges cross, so both are bounded. */
enum { MOST_DRAWN = 4000, PART_SIZE = 200, PART_SPANS = 1500, LONGEST_SPAN = 80, MOST_EDGES = 8, CPU_SECONDS = 20 };

/* What many regions read, as attention's mask, would bury the picture in long edges. */
enum { MANY_READERS = 4, SHARED_SPAN = 12 };

/* In inches of 72 pixels. */
#define REGION_SIZE "width=3.1, height=0.75"
#define END_SIZE "[width=2.2, height=0.33]"

typedef struct {
    const char *name;
    int region, index;
} InputBox;

typedef struct {
    FILE *file;
    const planish_region *regions;
    int *ranks;           /* one placing of the regions; dot finds one whose edges are no longer in all */
    int *readers, *shown; /* for each region, how many read it, and how many of those have an edge from it */
    int first, spans_left;
    InputBox inputs[PART_SIZE];
    int input_count;
} Drawing;

static bool affords(Drawing *d, int span, int *edges) {
    if (span > LONGEST_SPAN || span > d->spans_left || *edges == MOST_EDGES) return false;
    d->spans_left -= span;
    ++*edges;
    return true;
}

/* Nearby readers share an input's box. */
static bool draw_input(Drawing *d, int region, int index, int *edges) {
    const char *name = d->regions[region].inputs[index];
    InputBox *box = NULL;
    for (int i = 0; i < d->input_count; i++)
        if (!strcmp(d->inputs[i].name, name)) box = &d->inputs[i];
    if (!box || !affords(d, abs(d->ranks[region] - d->ranks[box->region]) + 1, edges)) {
        if (d->input_count == COUNT_OF(d->inputs) || !affords(d, 1, edges)) return false;
        *(box = &d->inputs[d->input_count++]) = (InputBox){name, region, index};
        fprintf(d->file, "i%d_%d" END_SIZE ";", region, index);
    }
    fprintf(d->file, "i%d_%d->r%d;", box->region, box->index, region);
    return true;
}

static void draw_region(Drawing *d, int index) {
    const planish_region *region = &d->regions[index];
    for (const int *source = region->sources; source < region->sources + region->source_count; source++)
        if (*source >= d->first && d->ranks[*source] >= d->ranks[index]) d->ranks[index] = d->ranks[*source] + 1;
    fprintf(d->file, "r%d;", index);
    int edges = 0;
    bool is_whole = true;
    for (const int *source = region->sources; source < region->sources + region->source_count; source++) {
        const int span = d->ranks[index] - d->ranks[*source];
        const bool is_clutter = d->readers[*source] >= MANY_READERS && span > SHARED_SPAN;
        const bool is_drawn = *source >= d->first && !is_clutter && affords(d, span, &edges);
        if (is_drawn) fprintf(d->file, "r%d->r%d[weight=%d];", *source, index, span == 1 ? 8 : 1);
        d->shown[*source] += is_drawn;
        is_whole &= is_drawn;
    }
    for (int i = 0; region->inputs[i]; i++)
        is_whole &= draw_input(d, index, i, &edges);
    if (!is_whole) fprintf(d->file, "f%d" END_SIZE ";f%d->r%d;", index, index, index);
    if (*region->outputs) fprintf(d->file, "o%d" END_SIZE ";r%d->o%d;", index, index, index);
    fputc('\n', d->file);
}

static bool share_graph(const planish_region *a, const planish_region *b) {
    return a->parent == b->parent && a->body == b->body;
}

/* Gives the end of the part. */
static int draw_part(Drawing *d, int count) {
    fputs("digraph{nodesep=0.25;ranksep=0.28;nslimit=4;mclimit=0.5;edge[arrowhead=none];\n"
          "node[shape=box, label=\"\", fixedsize=true, " REGION_SIZE "];\n",
          d->file);
    int end = d->first;
    while (end < count && end - d->first < PART_SIZE && share_graph(&d->regions[d->first], &d->regions[end]))
        draw_region(d, end++);
    for (int i = d->first; i < end; i++)
        if (d->shown[i] < d->readers[i]) fprintf(d->file, "t%d" END_SIZE ";r%d->t%d;", i, i, i);
    fputs("}\n", d->file);
    return end;
}

static void write_graphs(FILE *file, const planish_region *regions, int count) {
    int *ranks = allocate((size_t)count, sizeof *ranks), *shown = allocate((size_t)count, sizeof *shown);
    int *readers = allocate((size_t)count, sizeof *readers);
    for (int i = 0; i < count; i++)
        for (int j = 0; j < regions[i].source_count; j++)
            readers[regions[i].sources[j]]++;
    for (int first = 0; first < count && first < MOST_DRAWN;)
        first = draw_part(&(Drawing){file, regions, ranks, readers, shown, first, PART_SPANS},
                          count < MOST_DRAWN ? count : MOST_DRAWN);
}

static FILE *memory_file(void) {
    FILE *file = fdopen(memfd_create("planish", MFD_CLOEXEC), "w+");
    if (!file) die(EXIT_FAILURE, "cannot make a temporary file: %s", strerror(errno));
    return file;
}

/* Gives NULL, or the problem. */
static const char *run_dot(FILE *input, FILE *output) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, fileno(input), STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, fileno(output), STDOUT_FILENO);
    pid_t child;
    const int cause = posix_spawnp(&child, "dot", &actions, NULL, (char *[]){"dot", "-q", "-Tplain", NULL}, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (cause == ENOENT)
        return "drawing the graph needs Graphviz's dot on the PATH; install it with 'apt install graphviz', "
               "'dnf install graphviz' or 'conda install graphviz'";
    if (cause) return format_text("the graph is not drawn, as Graphviz's dot cannot start: %s", strerror(cause));
    prlimit(child, RLIMIT_CPU, &(struct rlimit){CPU_SECONDS, CPU_SECONDS}, NULL);
    int status = 0;
    waitpid(child, &status, 0);
    if (!status) return NULL;
    return format_text("the graph is not drawn in full, as Graphviz's dot failed or took over %d seconds", CPU_SECONDS);
}

const char *lay_out_regions(const planish_region *regions, int count, const char **problem) {
    FILE *input = memory_file(), *output = memory_file();
    write_graphs(input, regions, count);
    rewind(input);
    *problem = run_dot(input, output);
    if (!*problem && count > MOST_DRAWN)
        *problem = format_text("only the first %d of %d regions are drawn; --input and --output can cut out others",
                               MOST_DRAWN, count);
    const size_t size = (size_t)lseek(fileno(output), 0, SEEK_END);
    char *layout = allocate(size + 1, 1);
    if (pread(fileno(output), layout, size, 0) < 0) die(EXIT_FAILURE, "cannot read the layout: %s", strerror(errno));
    fclose(input);
    fclose(output);
    return layout;
}
