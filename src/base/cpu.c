#include "base/cpu.h"

#include <stdatomic.h>
#include <unistd.h>

#if defined(__x86_64__)
#include <cpuid.h>

bool cpu_has_avx2(void) { return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"); }
bool cpu_has_avx512(void) {
    return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
           __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
}
/* Zen 3 and later. */
bool cpu_adds_apart(void) { return __builtin_cpu_is("amd") && __builtin_cpu_supports("vpclmulqdq"); }
bool cpu_has_vnni(void) { return cpu_has_avx512() && __builtin_cpu_supports("avx512vnni"); }
bool cpu_has_avx2_vnni(void) {
    unsigned features = 0, others;
    return cpu_has_avx2() && __get_cpuid_count(7, 1, &features, &others, &others, &others) && features & bit_AVXVNNI;
}
#else
bool cpu_has_avx2_vnni(void) { return false; }
bool cpu_has_vnni(void) { return false; }
bool cpu_adds_apart(void) { return false; }
bool cpu_has_avx2(void) { return false; }
bool cpu_has_avx512(void) { return false; }
#endif

int64_t cpu_l2_bytes(void) {
    static _Atomic int64_t bytes; /* asking may trap to a hypervisor */
    if (!bytes) bytes = clamp_i64(sysconf(_SC_LEVEL2_CACHE_SIZE), 256 << 10, 2 << 20);
    return bytes;
}
