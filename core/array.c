#include "runtime.h"

#include <inttypes.h>

bool shape_check(hone_shape shape, hone_error *error) {
    hone_type_info type = hone_type_describe(shape.type);
    if (!type.name)
        return HONE_FAIL(error, HONE_UNSUPPORTED, "tensor type %d is not supported", (int)shape.type);
    // The bound leaves room to add up a plan's tensors in a size_t.
    int64_t most = (int64_t)MIN(SIZE_MAX / 16, UINT64_C(1) << 40);
    if (shape.rows < 1 || shape.columns < 1 || shape.rows > most / shape.columns ||
        shape.columns % type.block_elements)
        return HONE_FAIL(error, HONE_INVALID, "a %s tensor cannot be %" PRId64 " x %" PRId64, type.name,
                         shape.rows, shape.columns);
    return true;
}

hone_array *array_new(hone_runtime *runtime, int memory, hone_shape shape, hone_error *error) {
    hone_array *array = shape_check(shape, error) ? allocate(1, sizeof *array, error) : NULL;
    if (array)
        *array = (hone_array){.runtime = runtime, .shape = shape, .owner = array, .memory = memory};
    return array;
}

static hone_array *list_array(hone_array *array, hone_error *error) {
    if (array && LIST_PUSH(&array->runtime->arrays, array, error))
        return array;
    free(array);
    return NULL;
}

hone_array *hone_array_new(hone_runtime *runtime, int index, hone_shape shape, hone_error *error) {
    if (hone_runtime_device(runtime, index))
        return list_array(array_new(runtime, runtime->devices[index].memory, shape, error), error);
    hone_error_set(error, HONE_INVALID, "there is no device %d", index);
    return NULL;
}

hone_array *hone_array_wrap(hone_runtime *runtime, hone_shape shape, const void *data, hone_error *error) {
    for (size_t i = 0; i < runtime->arrays.count; i++) {
        hone_array *known = runtime->arrays.items[i];
        if (known->wrapped == data && known->shape.type == shape.type && known->shape.rows == shape.rows &&
            known->shape.columns == shape.columns) {
            known->sharers++;
            return known;
        }
    }
    hone_array *array = list_array(array_new(runtime, HOST_MEMORY, shape, error), error);
    if (array) {
        array->wrapped = data;
        array->addresses[HOST_MEMORY].buffer = (void *)data;
    }
    return array;
}

static bool check_range(const hone_array *array, size_t offset, size_t bytes, hone_error *error) {
    size_t size = hone_shape_bytes(array->shape);
    return (offset <= size && bytes <= size - offset) ||
           HONE_FAIL(error, HONE_INVALID, "%zu bytes from %zu on are outside an array of %zu", bytes, offset,
                     size);
}

hone_array *hone_array_view(hone_array *whole, size_t offset, hone_shape shape, hone_error *error) {
    if (!shape_check(shape, error) || !check_range(whole, offset, hone_shape_bytes(shape), error))
        return NULL;
    // Part of wrapped data stands alone, so that a device copies only that part, and aligns it.
    if (whole->wrapped)
        return hone_array_wrap(whole->runtime, shape, (const char *)whole->wrapped + offset, error);
    hone_array *view = array_new(whole->runtime, whole->memory, shape, error);
    if (view) {
        view->owner = whole->owner;
        view->offset = whole->offset + offset;
    }
    return view;
}

void hone_array_free(hone_array *array) {
    if (!array || array->sharers--)
        return;
    hone_runtime *runtime = array->runtime;
    for (size_t i = 0; i < runtime->arrays.count; i++)
        if (runtime->arrays.items[i] == array)
            runtime->arrays.items[i] = runtime->arrays.items[--runtime->arrays.count];
    for (int memory = 0; memory < MAX_MEMORIES; memory++)
        if (array->allocated >> memory & 1)
            memory_release(runtime, memory, array->addresses[memory]);
    free(array);
}

hone_shape hone_array_shape(const hone_array *array) {
    return array->shape;
}

static bool take_memory(hone_array *array, int memory, hone_error *error) {
    hone_runtime *runtime = array->runtime;
    const device *owner = memory_device(runtime, memory);
    size_t bytes = hone_shape_bytes(array->shape);
    hone_address address;
    bool imported = array->wrapped && owner && owner->plugin->driver.import &&
                    owner->plugin->driver.import(owner->handle, array->wrapped, bytes, &address);
    if (!imported && !memory_allocate(runtime, memory, bytes, &address, error))
        return false;
    if (!imported && array->wrapped &&
        !memory_upload(runtime, memory, address, array->wrapped, bytes, error)) {
        memory_release(runtime, memory, address);
        return false;
    }
    array->addresses[memory] = address;
    array->allocated |= UINT64_C(1) << memory;
    return true;
}

bool array_locate(hone_array *array, int memory, hone_address *address, hone_error *error) {
    if (!array->owner->addresses[memory].buffer && !take_memory(array->owner, memory, error))
        return false;
    *address = array->owner->addresses[memory];
    address->offset += array->offset;
    return true;
}

static bool locate_range(hone_array *array, size_t offset, size_t bytes, hone_address *address,
                         hone_error *error) {
    if (!check_range(array, offset, bytes, error) || !array_locate(array, array->memory, address, error))
        return false;
    address->offset += offset;
    return true;
}

static bool check_writable(const hone_array *array, hone_error *error) {
    return !array->wrapped || HONE_FAIL(error, HONE_INVALID, "a wrapped array is read-only");
}

bool hone_array_read(hone_array *array, size_t offset, void *data, size_t bytes, hone_error *error) {
    hone_address from;
    return locate_range(array, offset, bytes, &from, error) &&
           memory_download(array->runtime, array->memory, data, from, bytes, error) &&
           memory_finish(array->runtime, array->memory, error);
}

bool hone_array_write(hone_array *array, size_t offset, const void *data, size_t bytes, hone_error *error) {
    hone_address to;
    return check_writable(array, error) && locate_range(array, offset, bytes, &to, error) &&
           memory_upload(array->runtime, array->memory, to, data, bytes, error) &&
           memory_finish(array->runtime, array->memory, error);
}

bool hone_array_clear(hone_array *array, hone_error *error) {
    size_t bytes = hone_shape_bytes(array->shape);
    hone_address to;
    return check_writable(array, error) && locate_range(array, 0, bytes, &to, error) &&
           memory_clear(array->runtime, array->memory, to, bytes, error) &&
           memory_finish(array->runtime, array->memory, error);
}
