// A binary heap in a LIST.
#pragma once

#include "core/support/memory.h"

// Defines heap_push and heap_pop for a LIST(type) named `list_type`. The item that comes out next is the
// one for which `precedes(item, other)` holds against all others. heap_pop needs an item to be there.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define DEFINE_HEAP(list_type, type, precedes)                                                               \
    static bool heap_push(list_type *heap, type added, hone_error *error) {                                  \
        if (!LIST_PUSH(heap, added, error))                                                                  \
            return false;                                                                                    \
        type *items = heap->items;                                                                           \
        size_t at = heap->count - 1;                                                                         \
        for (; at && precedes(added, items[(at - 1) / 2]); at = (at - 1) / 2)                                \
            items[at] = items[(at - 1) / 2];                                                                 \
        items[at] = added;                                                                                   \
        return true;                                                                                         \
    }                                                                                                        \
    static type heap_pop(list_type *heap) {                                                                  \
        type *items = heap->items;                                                                           \
        type first = items[0];                                                                               \
        type last = items[--heap->count];                                                                    \
        size_t at = 0;                                                                                       \
        for (size_t child; (child = 2 * at + 1) < heap->count; at = child) {                                 \
            child += child + 1 < heap->count && precedes(items[child + 1], items[child]);                    \
            if (!precedes(items[child], last))                                                               \
                break;                                                                                       \
            items[at] = items[child];                                                                        \
        }                                                                                                    \
        items[at] = last;                                                                                    \
        return first;                                                                                        \
    }
// NOLINTEND(bugprone-macro-parentheses)
