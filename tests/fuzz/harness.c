#include "harness.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LARGEST_TENSOR = 256 << 10, MOST_BYTES_ALLOCATED = 128 << 20 };

static char folder[] = "/dev/shm/planish-fuzz-XXXXXX";
static int64_t allocations_left, bytes_left;

Status real_file_map(Diag *diag, Arena *arena, const char *path, Bytes *contents) __asm__("__real_file_map");
Status copy_file(Diag *diag, Arena *arena, const char *path, Bytes *contents) __asm__("__wrap_file_map");
void *real_allocate(size_t size) __asm__("__real_memory_allocate");
void *allocate_within_allowance(size_t size) __asm__("__wrap_memory_allocate");
int64_t small_memory_limit(void) __asm__("__wrap_memory_limit");

/* The sanitizer would not see a read past the end of a mapped file. */
Status copy_file(Diag *diag, Arena *arena, const char *path, Bytes *contents) {
    TRY(real_file_map(diag, arena, path, contents));
    contents->data = arena_copy(arena, contents->data, contents->size);
    return OK;
}

void *allocate_within_allowance(size_t size) {
    if (!allocations_left || size > (size_t)bytes_left) return NULL;
    allocations_left--;
    bytes_left -= (int64_t)size;
    return real_allocate(size);
}

int64_t small_memory_limit(void) { return LARGEST_TENSOR; }

void allow_allocations(int64_t count) {
    allocations_left = count;
    bytes_left = MOST_BYTES_ALLOCATED;
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place) {
    (void)info, (void)kind, (void)place;
    return remove(path);
}

static void remove_folder(void) { nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS); }

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    (void)argc, (void)argv;
    if (!mkdtemp(folder) || mkdir(fuzz_path("variables").text, 0700) || atexit(remove_folder)) abort();
    return 0;
}

Bytes take_part(Bytes *input) {
    const size_t gap = strlen(PART_SEPARATOR);
    const uint8_t *end = memmem(input->data, input->size, PART_SEPARATOR, gap);
    const Bytes part = {input->data, end ? (size_t)(end - input->data) : input->size};
    const size_t taken = part.size + (end ? gap : 0);
    *input = (Bytes){input->data + taken, input->size - taken};
    return part;
}

FuzzPath fuzz_path(const char *name) {
    FuzzPath path;
    snprintf(path.text, sizeof path.text, "%s/%s", folder, name);
    return path;
}

void put_file(const char *name, Bytes contents) {
    const FuzzPath path = fuzz_path(name);
    unlink(path.text);
    if (!contents.size) return;
    FILE *file = fopen(path.text, "wb");
    if (!file || fwrite(contents.data, contents.size, 1, file) != 1 || fclose(file)) abort();
}

bool succeeds(planish_status status, const planish_error *error) {
    if (status == PLANISH_OK) return true;
    if (status != PLANISH_ERROR_INTERNAL && error->message[0]) return false;
    fprintf(stderr, "status %d: %s\n", status, error->message);
    abort();
}

/* Declared here, so that linting needs no sanitizer's headers. */
const char *first_poisoned(const void *data, size_t size) __asm__("__asan_region_is_poisoned");

static void require_readable(const void *data, size_t size) {
    const volatile char *bad = size ? first_poisoned(data, size) : NULL;
    if (bad) (void)*bad;
    if (size && !data) abort();
}

void read_all_of(const planish_tensor *tensor) {
    const int64_t count = planish_element_count(tensor);
    for (int64_t i = 0; tensor->kind == PLANISH_SEQUENCE && i < count; i++)
        read_all_of((const planish_tensor *)tensor->data + i);
    if (tensor->kind != PLANISH_DENSE) return;
    require_readable(tensor->data, (size_t)count * planish_dtype_size(tensor->dtype));
    for (int64_t i = 0; tensor->dtype == PLANISH_STRING && i < count; i++) {
        const planish_string *string = (const planish_string *)tensor->data + i;
        require_readable(string->data, string->length);
    }
}
