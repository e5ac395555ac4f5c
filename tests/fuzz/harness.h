/* What the fuzzers share: a folder for an input's files, and a small machine, so that every input ends soon. */
#pragma once

#include "base/file.h"
#include "planish.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A model's input is several files and its options, with this between them. seeds.py writes it too. */
#define PART_SEPARATOR "\n--part--\n"
/* Takes the first part off the input. */
Bytes take_part(Bytes *input);

typedef struct {
    char text[128];
} FuzzPath;
/* Of a file in the fuzzer's folder. */
FuzzPath fuzz_path(const char *name);
/* Without contents, it removes the file. */
void put_file(const char *name, Bytes contents);

/* Memory runs out after this many more allocations. Every turn of a loop makes some. */
void allow_allocations(int64_t count);

/* Any refusal will do, but one that owns to a fault of ours, or that says nothing. */
bool succeeds(planish_status status, const planish_error *error);
/* Has the sanitizer check that all of the tensor is there. */
void read_all_of(const planish_tensor *tensor);
