/* Reads an input's file as the command does: as a .npy file, or else as an ONNX tensor. The command never frees and
 * dies on an error, so the wrappers here take that back. */
#include "harness.h"

#include <setjmp.h>
#include <stdio.h>

/* cli/npy.h would bring the command's own copies of macros in base/. */
bool npy_read(const char *path, planish_tensor *tensor);

static jmp_buf refused;
static Arena *arena;
static FILE *open_file;

void *allocate_in_arena(size_t count, size_t size) __asm__("__wrap_allocate");
_Noreturn void give_up(int exit_status, const char *format, ...) __asm__("__wrap_die");
FILE *real_fopen(const char *path, const char *mode) __asm__("__real_fopen");
FILE *remember_file(const char *path, const char *mode) __asm__("__wrap_fopen");
int real_fclose(FILE *file) __asm__("__real_fclose");
int forget_file(FILE *file) __asm__("__wrap_fclose");

void *allocate_in_arena(size_t count, size_t size) { return arena_array(arena, (int64_t)count, size); }

void give_up(int exit_status, const char *format, ...) {
    (void)exit_status, (void)format;
    longjmp(refused, 1);
}

FILE *remember_file(const char *path, const char *mode) { return open_file = real_fopen(path, mode); }

int forget_file(FILE *file) {
    open_file = NULL;
    return real_fclose(file);
}

static Status read_file(void *path) {
    planish_tensor tensor;
    planish_tensor_file *file;
    planish_error error;
    if (setjmp(refused)) return ERROR_MODEL;
    if (npy_read(path, &tensor)) {
        read_all_of(&tensor);
    } else if (succeeds(planish_read_tensor(path, &file, &error), &error)) {
        read_all_of(&file->tensor);
        planish_tensor_file_free(file);
    }
    return OK;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    allow_allocations(INT64_MAX);
    put_file("tensor", (Bytes){data, size});
    FuzzPath path = fuzz_path("tensor");
    arena = arena_create(NULL);
    catch_out_of_memory(&(Diag){0}, read_file, path.text);
    if (open_file) forget_file(open_file);
    arena_destroy(arena);
    return 0;
}
