// One PTX instruction each. Arrays are registers, in the instruction's order.
#pragma once

#define SUMS_IN_PLACE(c) "+f"((c)[0]), "+f"((c)[1]), "+f"((c)[2]), "+f"((c)[3])
#define FOUR_RESULTS(r) "=r"((r)[0]), "=r"((r)[1]), "=r"((r)[2]), "=r"((r)[3])
#define SHARED_ADDRESS(pointer) "r"((uint32_t)__cvta_generic_to_shared(pointer))

DEVICE void ldmatrix_x4(uint32_t r[4], const void *row) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : FOUR_RESULTS(r)
                 : SHARED_ADDRESS(row)
                 : "memory");
}

DEVICE void ldmatrix_x4_trans(uint32_t r[4], const void *row) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : FOUR_RESULTS(r)
                 : SHARED_ADDRESS(row)
                 : "memory");
}

#if __CUDA_ARCH__ >= 800
DEVICE void mma_m16n8k16_bf16(float c[4], const uint32_t a[4], const uint32_t b[2]) {
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
                 "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : SUMS_IN_PLACE(c)
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}

DEVICE uint32_t cvt_bf16x2(float low, float high) {
    uint32_t pair;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
}

DEVICE void cp_async_16(void *shared, const void *global) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;"
                 :
                 : SHARED_ADDRESS(shared), "l"(__cvta_generic_to_global(global))
                 : "memory");
}

DEVICE void cp_async_wait_all() {
    asm volatile("cp.async.wait_all;" : : : "memory");
}
#else
DEVICE void mma_m16n8k8_f16(float c[4], const uint32_t a[2], const uint32_t b[1]) {
    asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 "
                 "{%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
                 : SUMS_IN_PLACE(c)
                 : "r"(a[0]), "r"(a[1]), "r"(b[0]));
}
#endif
