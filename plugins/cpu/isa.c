#include "isa.h"

static bool portable_runs_here(void) {
    return true;
}

#if defined(__x86_64__)
#include <cpuid.h>

typedef struct registers {
    unsigned eax, ebx, ecx, edx;
} registers;

static registers cpuid(unsigned leaf, unsigned subleaf) {
    registers r = {0};
    __get_cpuid_count(leaf, subleaf, &r.eax, &r.ebx, &r.ecx, &r.edx);
    return r;
}

static bool has_all(unsigned bits, unsigned wanted) {
    return (bits & wanted) == wanted;
}

// A CPU's registers are of no use unless the operating system saves them.
static bool system_saves(unsigned states) {
    unsigned low = 0;
    unsigned high = 0;
    if (cpuid(1, 0).ecx & bit_OSXSAVE)
        __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return has_all(low, states);
}

enum { YMM_STATES = 0x06, ZMM_STATES = 0xe6 };

static bool avx2_runs_here(void) {
    return system_saves(YMM_STATES) && has_all(cpuid(1, 0).ecx, bit_FMA | bit_F16C) &&
           has_all(cpuid(7, 0).ebx, bit_AVX2 | bit_BMI2);
}

static bool avx_vnni_runs_here(void) {
    return avx2_runs_here() && has_all(cpuid(7, 1).eax, bit_AVXVNNI);
}

static bool avx512_vnni_runs_here(void) {
    return avx2_runs_here() && system_saves(ZMM_STATES) &&
           has_all(cpuid(7, 0).ebx, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL) &&
           has_all(cpuid(7, 0).ecx, bit_AVX512VNNI);
}

static bool avx512_runs_here(void) {
    return avx512_vnni_runs_here() && has_all(cpuid(7, 1).eax, bit_AVX512BF16);
}
#elif defined(__aarch64__)
// HAS takes a feature's bit in Linux's auxiliary vector, and its name in macOS.
#if defined(__APPLE__)
#include <sys/sysctl.h>

static bool has_feature(const char *name) {
    int present = 0;
    return sysctlbyname(name, &present, &(size_t){sizeof present}, NULL, 0) == 0 && present;
}
#define HAS(entry, bit, name) has_feature("hw.optional.arm.FEAT_" name)
#else
#include <sys/auxv.h>
#define HAS(entry, bit, name) (getauxval(entry) >> (bit)&1)
#endif

static bool dotprod_runs_here(void) {
    return HAS(AT_HWCAP, 20, "DotProd");
}

static bool i8mm_runs_here(void) {
    return dotprod_runs_here() && HAS(AT_HWCAP2, 13, "I8MM") && HAS(AT_HWCAP2, 14, "BF16");
}
#endif

#define DECLARE(name, precision) extern const cpu_op *const cpu_ops_##name[];
CPU_ISAS(DECLARE)

#define ROW(name, precision) {#name, HONE_PRECISION_##precision, name##_runs_here, cpu_ops_##name},
static const cpu_isa isas[] = {CPU_ISAS(ROW)};

const cpu_isa *isa_choose(const char *name, hone_error *error) {
    bool any = !name || !*name || strcmp(name, "auto") == 0;
    char choices[128] = "";
    size_t length = 0;
    for (size_t i = COUNT_OF(isas); i-- > 0;) {
        if (!isas[i].runs_here())
            continue;
        if (any || strcmp(name, isas[i].name) == 0)
            return &isas[i];
        length += (size_t)snprintf(choices + length, sizeof choices - length, ", %s", isas[i].name);
    }
    hone_error_set(error, HONE_INVALID,
                   "this CPU has no instruction set \"%s\"; set \"isa\" or HONE_CPU_ISA to one of auto%s",
                   name, choices);
    return NULL;
}
