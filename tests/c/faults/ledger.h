/* Stands between the library and the system's allocators, to count what it holds and to refuse on demand. The tests
 * that link it use one thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* From the heap and in mappings. */
int64_t ledger_bytes_held(void);
int ledger_open_files(void);

/* Grants `count` more allocations and refuses the next, or with `keeps_refusing` all the next. */
void ledger_refuse_after(int64_t count, bool keeps_refusing);
/* Grants all again, and tells whether anything was refused. */
bool ledger_relent(void);
