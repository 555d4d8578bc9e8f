// The instructions that kernels use, under the names that the real headers give them.
#pragma once

#include <stdint.h>

float exchange_in_warp(uint32_t lanes, float value, uint32_t mask);

void mma_m16n8k16_bf16(float c[4], const uint32_t a[4], const uint32_t b[2]);
void mma_m16n8k8_f16(float c[4], const uint32_t a[2], const uint32_t b[1]);
void mfma_16x16x16_bf16(float c[4], const uint32_t a[2], const uint32_t b[2]);
void wmma11_bf16(float c[8], const uint32_t a[8], const uint32_t b[8]);
void wmma12_bf16(float c[8], const uint32_t a[4], const uint32_t b[4]);

void ldmatrix_x4(uint32_t r[4], const void *row);
void ldmatrix_x4_trans(uint32_t r[4], const void *row);
uint32_t cvt_bf16x2(float low, float high);

// The copy happens at the wait. Until then its destination is poison.
void cp_async_16(void *shared, const void *global);
void cp_async_wait_all(void);
// A thread that ends must have waited.
void require_no_pending_copies(void);
