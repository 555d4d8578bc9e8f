#include "api.h"

#include <dlfcn.h>

static const struct {
    VkResult result;
    hone_status status;
    const char *cause;
} failures[] = {
    {VK_ERROR_DEVICE_LOST, HONE_DEVICE_LOST, "the device was lost"},
    {VK_ERROR_OUT_OF_HOST_MEMORY, HONE_NO_MEMORY, "the host is out of memory"},
    {VK_ERROR_OUT_OF_DEVICE_MEMORY, HONE_NO_MEMORY,
     "the device is out of memory; close other programs that use it, or give it fewer layers"},
    {VK_ERROR_TOO_MANY_OBJECTS, HONE_NO_MEMORY, "the driver allows no more allocations"},
    {VK_ERROR_INCOMPATIBLE_DRIVER, HONE_DEVICE,
     "no driver for Vulkan 1.1 was found; install your GPU's (most are in mesa-vulkan-drivers)"},
    {VK_ERROR_INITIALIZATION_FAILED, HONE_DEVICE, "no driver found a GPU that this user can open"},
};

bool vulkan_succeeded(VkResult result, const char *task, hone_error *error) {
    if (result >= VK_SUCCESS)
        return true;
    for (size_t i = 0; i < COUNT_OF(failures); i++)
        if (failures[i].result == result)
            return HONE_FAIL(error, failures[i].status, "could not %s: %s", task, failures[i].cause);
    return HONE_FAIL(error, HONE_DEVICE, "could not %s: Vulkan error %d", task, (int)result);
}

// The loader is never closed, since drivers leave threads and exit handlers behind.
static PFN_vkGetInstanceProcAddr open_loader(void) {
    static const char *const names[] = {"libvulkan.so.1", "libvulkan.so"}; // the second is Android's
    PFN_vkGetInstanceProcAddr find = NULL;
    for (size_t i = 0; !find && i < COUNT_OF(names); i++) {
        void *library = dlopen(names[i], RTLD_NOW | RTLD_LOCAL);
        void *symbol = library ? dlsym(library, "vkGetInstanceProcAddr") : NULL;
        memcpy(&find, &symbol, sizeof find);
    }
    return find;
}

bool vulkan_api_open(vulkan_api *vk, hone_error *error) {
    PFN_vkGetInstanceProcAddr find = open_loader();
    if (!find)
        return HONE_FAIL(error, HONE_DEVICE,
                         "libvulkan.so.1 could not be loaded; install the Vulkan loader (libvulkan1)");
    VkApplicationInfo application = {VK_STRUCTURE_TYPE_APPLICATION_INFO, .pEngineName = "hone",
                                     .apiVersion = VK_API_VERSION_1_1};
    VkInstanceCreateInfo wanted = {VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, .pApplicationInfo = &application};
    PFN_vkCreateInstance create = (PFN_vkCreateInstance)find(NULL, "vkCreateInstance");
    VkInstance instance;
    if (!vulkan_succeeded(create(&wanted, NULL, &instance), "start Vulkan", error))
        return false;
    vk->instance = instance;
#define FIND(name) vk->name = (PFN_vk##name)find(instance, "vk" #name);
    VULKAN_FUNCTIONS(FIND)
    return true;
}

void vulkan_api_close(vulkan_api *vk) {
    if (vk->instance)
        vk->DestroyInstance(vk->instance, NULL);
}
