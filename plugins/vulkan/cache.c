// What is kept between runs, for each device and driver: its pipelines, and how often it was lost.
#include "device.h"

#include "shaders.h"
#include <limits.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

enum { MOST_LOSSES = 3, MOST_CACHE_BYTES = 1 << 30 };

// Drivers trust the data that they are given, so it is checked first.
typedef struct cache_header {
    char format[8];
    uint64_t checksum;
} cache_header;

// A device is opened again after a loss, and must know of it even where nothing can be written.
static atomic_int process_losses[64];

static atomic_int *losses_in_process(const vulkan_device *self) {
    return &process_losses[(size_t)self->index % COUNT_OF(process_losses)];
}

static bool find_path(const vulkan_device *self, const char *suffix, char path[PATH_MAX]) {
    const VkPhysicalDeviceProperties *device = &self->hardware.properties;
    const char *cache = getenv("XDG_CACHE_HOME");
    bool named = cache && *cache == '/';
    const char *root = named ? cache : getenv("HOME");
    unsigned long long driver =
        XXH3_64bits_withSeed(device->pipelineCacheUUID, VK_UUID_SIZE, device->driverVersion);
    return root && *root &&
           snprintf(path, PATH_MAX, "%s%s/hone/vulkan/%04x-%04x-%016llx.%s", root, named ? "" : "/.cache",
                    device->vendorID, device->deviceID, driver, suffix) < PATH_MAX;
}

// The contents and then a zero byte, to free(); or NULL.
static char *read_file(const char *path, size_t *bytes) {
    struct stat status;
    bool plain = stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size <= MOST_CACHE_BYTES;
    FILE *file = plain ? fopen(path, "rb") : NULL;
    if (!file)
        return NULL;
    char *data = calloc((size_t)status.st_size + 1, 1);
    *bytes = data ? fread(data, 1, (size_t)status.st_size, file) : 0;
    fclose(file);
    return data;
}

static void make_folders(char *path) {
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = 0;
        mkdir(path, S_IRWXU);
        *slash = '/';
    }
}

static void write_file(const vulkan_device *self, const char *suffix, const void *data, size_t bytes) {
    char path[PATH_MAX], beside[PATH_MAX + 8];
    if (!find_path(self, suffix, path))
        return;
    make_folders(path);
    snprintf(beside, sizeof beside, "%s.XXXXXX", path);
    int file = mkstemp(beside);
    if (file < 0)
        return;
    bool written = write(file, data, bytes) == (ssize_t)bytes && fsync(file) == 0;
    if (close(file) != 0 || !written || rename(beside, path) != 0)
        unlink(beside);
}

// The checksum covers the shaders too, so that pipelines of earlier releases do not pile up.
static cache_header header_for(const void *data, size_t bytes) {
    return (cache_header){"hone-p1", XXH3_64bits_withSeed(data, bytes, vulkan_shaders_hash())};
}

bool vulkan_cache_open(vulkan_device *self, hone_error *error) {
    char path[PATH_MAX];
    size_t bytes = 0;
    char *file = find_path(self, "pipelines", path) ? read_file(path, &bytes) : NULL;
    VkPipelineCacheCreateInfo wanted = {VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO};
    if (bytes > sizeof(cache_header)) {
        wanted.pInitialData = file + sizeof(cache_header);
        cache_header expected = header_for(wanted.pInitialData, bytes - sizeof expected);
        wanted.initialDataSize = memcmp(file, &expected, sizeof expected) == 0 ? bytes - sizeof expected : 0;
    }
    VkResult result = self->vk.CreatePipelineCache(self->handle, &wanted, NULL, &self->cache);
    if (result != VK_SUCCESS) {
        wanted.initialDataSize = 0;
        result = self->vk.CreatePipelineCache(self->handle, &wanted, NULL, &self->cache);
    }
    free(file);
    self->cache_bytes = wanted.initialDataSize;
    return vulkan_succeeded(result, "make a pipeline cache", error);
}

void vulkan_cache_save(vulkan_device *self) {
    size_t bytes;
    if (!self->cache ||
        self->vk.GetPipelineCacheData(self->handle, self->cache, &bytes, NULL) != VK_SUCCESS ||
        bytes <= self->cache_bytes)
        return;
    cache_header *file = malloc(sizeof *file + bytes);
    if (file && self->vk.GetPipelineCacheData(self->handle, self->cache, &bytes, file + 1) == VK_SUCCESS) {
        *file = header_for(file + 1, bytes);
        write_file(self, "pipelines", file, sizeof *file + bytes);
        self->cache_bytes = bytes;
    }
    free(file);
}

// The file is one line: its format's version, and the count.
void vulkan_recall_losses(vulkan_device *self, const hone_host *host) {
    char path[PATH_MAX], line[PATH_MAX + 128];
    size_t bytes = 0;
    char *text = find_path(self, "losses", path) ? read_file(path, &bytes) : NULL;
    long saved = text && strncmp(text, "1 ", 2) == 0 ? strtol(text + 2, NULL, 10) : 0;
    free(text);
    int unsaved = *losses_in_process(self);
    self->losses = (int)MIN(MAX(saved, unsaved), MOST_LOSSES);
    if (saved <= 0)
        return;
    snprintf(line, sizeof line,
             "vulkan:%d was lost before, so it is given smaller submissions; delete %s to undo that",
             self->index, path);
    host->log(host, line);
}

void vulkan_remember_loss(const vulkan_device *self) {
    char text[32];
    *losses_in_process(self) = self->losses + 1;
    write_file(self, "losses", text, (size_t)snprintf(text, sizeof text, "1 %d\n", self->losses + 1));
}
