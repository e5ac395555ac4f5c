#include "formats/foreign/files.h"

#include "base/text.h"

static const char *file_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* Without the extension, and without "-symbol" or an epoch's number. */
static size_t stem_length(const char *name) {
    const char *dot = strrchr(name, '.'), *dash = strrchr(name, '-');
    const char *end = dot ? dot : name + strlen(name);
    if (dash && dash < end && (!strncmp(dash, "-symbol.", 8) || dash + 1 + strspn(dash + 1, "0123456789") == end))
        end = dash;
    return (size_t)(end - name);
}

static bool share_stem(const char *a, const char *b) {
    return stem_length(a) == stem_length(b) && !strncmp(a, b, stem_length(a));
}

static bool file_is(Arena *arena, const char *path, bool (*recognizes)(Bytes file)) {
    Arena *mapping = arena_create(arena);
    Bytes file;
    const bool is = file_is_regular(path) && file_map(&(Diag){0}, mapping, path, &file) == OK && recognizes(file);
    arena_destroy(mapping);
    return is;
}

Status find_files(Diag *diag, Arena *arena, const char *folder, const char *beside, bool (*recognizes)(Bytes file),
                  Paths *found) {
    Paths all;
    TRY(folder_list(diag, arena, folder, &all));
    *found = (Paths){0};
    for (int pass = !beside; pass < 2 && !found->count; pass++)
        for (int i = 0; i < all.count; i++)
            if ((pass || share_stem(file_name(all.items[i]), file_name(beside))) &&
                file_is(arena, all.items[i], recognizes))
                VEC_PUSH(arena, *found, all.items[i]);
    return OK;
}

const char *list_paths(Arena *arena, Paths paths) {
    enum { MAX_LISTED = 8 };
    Text text = text_start(arena);
    for (int i = 0; i < paths.count && i < MAX_LISTED; i++)
        text_printf(&text, "%s'%s'", i ? ", " : "", file_name(paths.items[i]));
    if (paths.count > MAX_LISTED) text_printf(&text, " and %d more", paths.count - MAX_LISTED);
    return text.data;
}

Status find_weights(Diag *diag, Arena *arena, const char *graph_path, const char *given, bool (*recognizes)(Bytes file),
                    const char **path) {
    *path = given;
    if (given || !graph_path) return OK;
    Paths found;
    TRY(find_files(diag, arena, path_folder(arena, graph_path), graph_path, recognizes, &found));
    if (found.count > 1)
        return fail_as(ERROR_ARGUMENT, diag, "several files of weights lie beside it: %s; choose one with --weights",
                       list_paths(arena, found));
    *path = found.count ? found.items[0] : NULL;
    return OK;
}
