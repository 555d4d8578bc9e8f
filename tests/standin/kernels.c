// The real entry points of KERNEL_ROWS, compiled for the host as for a card of FAMILY, and listed by name.
#include "host_kernel.h"
#include "plugins/stream/entries.h"

// The linker marks where the section begins and ends.
SHARED __attribute__((used, aligned(64))) char never_empty[64];
extern char shared_start[] __asm__("__start_" SHARED_SECTION), shared_end[] __asm__("__stop_" SHARED_SECTION);

#undef GPU_KERNEL
#define GPU_KERNEL(name, variant, file, operands, threads, needs)                                            \
    {"hone_" #name "_" #variant, hone_##name##_##variant, threads},
static host_kernel rows[] = {{"hone_features", hone_features, 1}, KERNEL_ROWS};

__attribute__((constructor)) static void list_kernels(void) {
    for (host_kernel *row = rows; row < rows + sizeof rows / sizeof *rows; row++) {
        *row = (host_kernel){row->name,    row->entry, row->threads, FAMILY,
                             shared_start, shared_end, host_kernels};
        host_kernels = row;
    }
}
