// Each operand is a storage buffer, seen as arrays of several widths. GLSL cannot pass a buffer to a
// function, so a view holds its binding's number, and the choice folds away when the kernel is inlined.
#include "plugins/vulkan/shaders/view_word.h"

struct view {
    uint slot, start, type;
    bool present, adds;
};

struct quad {
    uint at[4];
};

view view_from_word(uint slot, uint word) {
    return view(slot, word & 255u, (word >> VIEW_TYPE_SHIFT) & 255u, (word & VIEW_PRESENT) != 0u,
                (word & VIEW_ADDS) != 0u);
}

view view_at(view v, uint bytes) {
    v.start += bytes;
    return v;
}

bool is_aligned(view v, uint byte, uint size) {
    return ((v.start + byte) & (size - 1u)) == 0u;
}

// clang-format off
#define SLOTS_1(X) X(0)
#define SLOTS_2(X) SLOTS_1(X) X(1)
#define SLOTS_3(X) SLOTS_2(X) X(2)
#define SLOTS_4(X) SLOTS_3(X) X(3)
#define SLOTS_5(X) SLOTS_4(X) X(4)
#define SLOTS_6(X) SLOTS_5(X) X(5)
#define SLOTS_7(X) SLOTS_6(X) X(6)
#define SLOTS_8(X) SLOTS_7(X) X(7)
#define SLOTS_9(X) SLOTS_8(X) X(8)
#define SLOTS_10(X) SLOTS_9(X) X(9)

#define WORDS(n) layout(binding = n, std430) buffer word_block_##n { uint words_##n[]; };
#define QUADS(n) layout(binding = n, std430) buffer quad_block_##n { uvec4 quads_##n[]; };
#define HALVES(n) layout(binding = n, std430) buffer half_block_##n { uint16_t halves_##n[]; };
EACH_SLOT(WORDS)
EACH_SLOT(QUADS)

// Does ACCESS to the view's binding, at `index`.
#define IN_SLOT(ACCESS, width) uint index = (v.start + byte) / width; switch (v.slot) { EACH_SLOT(ACCESS) }
#define LOAD_WORD(n) case n: value = words_##n[index]; break;
#define LOAD_QUAD(n) case n: value = quads_##n[index]; break;
#define LOAD_HALF(n) case n: value = uint(halves_##n[index]); break;
#define STORE_WORD(n) case n: words_##n[index] = value; break;
#define STORE_QUAD(n) case n: quads_##n[index] = value; break;
#define STORE_HALF(n) case n: halves_##n[index] = uint16_t(value); break;
#define STORE_BITS(n) case n: atomicAnd(words_##n[index], ~mask); atomicOr(words_##n[index], bits); break;
// clang-format on

uint load_u32(view v, uint byte) {
    uint value;
    IN_SLOT(LOAD_WORD, 4u)
    return value;
}

quad load_u128(view v, uint byte) {
    uvec4 value;
    IN_SLOT(LOAD_QUAD, 16u)
    return quad(uint[4](value.x, value.y, value.z, value.w));
}

#define load_constant_u128 load_u128

void store_u32(view v, uint byte, uint value) {
    IN_SLOT(STORE_WORD, 4u)
}

void store_u128(view v, uint byte, quad words) {
    uvec4 value = uvec4(words.at[0], words.at[1], words.at[2], words.at[3]);
    IN_SLOT(STORE_QUAD, 16u)
}

#if EXTENDED
EACH_SLOT(HALVES)

uint load_u16(view v, uint byte) {
    uint value;
    IN_SLOT(LOAD_HALF, 2u)
    return value;
}

void store_u16(view v, uint byte, uint value){IN_SLOT(STORE_HALF, 2u)}
#else
uint load_u16(view v, uint byte) {
    return (load_u32(v, byte) >> ((v.start + byte) & 2u) * 8u) & 0xffffu;
}

// The other half of the word may be another thread's.
void store_u16(view v, uint byte, uint value) {
    uint mask = 0xffffu << ((v.start + byte) & 2u) * 8u;
    uint bits = (value & 0xffffu) * 0x10001u & mask;
    IN_SLOT(STORE_BITS, 4u)
}
#endif
