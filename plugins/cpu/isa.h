// The instruction sets that the kernels are compiled for, and which of them this machine can run.
#pragma once

#include "kernels.h"

// Name and fastest precision, from the slowest set to the fastest. meson.build has each one's flags,
// and isa.c its test.
#if defined(__x86_64__)
#define CPU_ISAS(X) X(portable, F32) X(avx2, INT8) X(avx_vnni, INT8) X(avx512_vnni, INT8) X(avx512, INT8)
#elif defined(__aarch64__)
#define CPU_ISAS(X) X(portable, F32) X(dotprod, INT8) X(i8mm, INT8)
#else
#define CPU_ISAS(X) X(portable, F32)
#endif

typedef struct cpu_isa {
    const char *name;
    hone_precision precision;
    bool (*runs_here)(void);
    const cpu_op *const *ops; // in the order of CPU_OPS
} cpu_isa;

// The set of that name, or for NULL, "" or "auto" the fastest that runs here.
const cpu_isa *isa_choose(const char *name, hone_error *error);
