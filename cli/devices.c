// hone devices: the plugins on the search path, and their devices.
#include "commands.h"
#include "core/support/report.h"
#include "forecast.h"

static const char *kind_name(const hone_device_info *info) {
    static const char *const names[] = {"software", "integrated GPU", "CPU", "GPU"};
    return info->kind < COUNT_OF(names) ? names[info->kind] : "device";
}

static const char *default_precision(const hone_device_info *info) {
    return precision_name(MAX(info->precision, HONE_PRECISION_F32));
}

typedef struct listing {
    bool json;
    int devices;
} listing;

static void show_json(const hone_finding *finding) {
    const hone_device_info *info = finding->info;
    line_begin(info ? "device" : "problem");
    line_text("path", finding->path);
    line_text("plugin", finding->plugin);
    if (info) {
        line_integer("index", finding->index);
        line_text("name", info->name);
        line_text("kind", kind_name(info));
        line_text("precision", default_precision(info));
        line_integer("memory_bytes", (int64_t)info->memory_bytes);
    } else {
        line_text("problem", finding->problem);
    }
    line_end(&(hone_error){0}); // main reports a failed write
}

static void show(void *user, const hone_finding *finding) {
    listing *list = user;
    const hone_device_info *info = finding->info;
    list->devices += info != NULL;
    if (list->json)
        show_json(finding);
    else if (info)
        terminal_print("%s:%d  %s\n    %s with %s of memory; computes in %s\n    %s\n", finding->plugin,
                       finding->index, info->name, kind_name(info), size_text(info->memory_bytes).text,
                       default_precision(info), finding->path);
    else
        terminal_print("%s  %s\n    %s\n", finding->plugin ? finding->plugin : "skipped", finding->problem,
                       finding->path);
}

static bool show_placement(const options *given, hone_error *error) {
    loaded_model loaded = {0};
    hone_data *data = setup_model(given, &loaded, error) ? forecast_data(given, &loaded, error) : NULL;
    bool ok = data && forecast_show(given, &loaded, data, error);
    hone_data_free(data);
    loaded_model_free(&loaded);
    return ok;
}

bool command_devices(const options *given, hone_error *error) {
    listing list = {given->json.on};
    char *config = setup_runtime_config(given, error);
    bool ok = config && hone_survey(config, show, &list, error);
    free(config);
    return ok &&
           (list.devices || HONE_FAIL(error, HONE_DEVICE,
                                      "no device was found; name the folder that holds "
                                      "hone-cpu.so in HONE_PLUGIN_PATH")) &&
           (!given->model.given || show_placement(given, error));
}
