#include "tests/emulator/settings.h"

#include "tests/emulator/target.h"
#include "tests/emulator/threads.h"

#include <glib.h>
#include <stdio.h>

static int number(const char *name, int most, int fallback) {
    const char *text = g_getenv(name);
    gint64 value = fallback;
    if (text && !g_ascii_string_to_signed(text, 10, 0, most, &value, NULL))
        fault("%s is \"%s\": expected 0 to %d", name, text, most);
    return (int)value;
}

DriverState driver_state(void) {
    const char *text = g_getenv("LONGHAUL_EMULATOR_DRIVER");
    if (!text || g_str_equal(text, "works"))
        return DRIVER_WORKS;
    if (g_str_equal(text, "missing"))
        return DRIVER_MISSING;
    if (!g_str_equal(text, "broken"))
        fault("LONGHAUL_EMULATOR_DRIVER is \"%s\": expected works, missing or broken", text);
    return DRIVER_BROKEN;
}

size_t gpu_memory_bytes(void) {
    return (size_t)number("LONGHAUL_EMULATOR_MEMORY", 1 << 20, 4096) << 20;
}

int reported_capability(void) {
    return number("LONGHAUL_EMULATOR_CAPABILITY", 999, TARGET_CAPABILITY);
}

int most_registers(void) {
    return number("LONGHAUL_EMULATOR_REGISTERS", 255, 255);
}

int most_waiting_launches(void) {
    int most = number("LONGHAUL_EMULATOR_QUEUE", 1 << 20, 1024);
    return MAX(most, 1);
}

bool gpu_is_faulty(int gpu) {
    return number("LONGHAUL_EMULATOR_FAULTY_GPU", MOST_GPUS - 1, -1) == gpu;
}

bool gpu_is_frozen(int gpu) {
    return number("LONGHAUL_EMULATOR_FROZEN_GPU", MOST_GPUS - 1, -1) == gpu;
}

bool gpu_is_slow(int gpu) {
    return number("LONGHAUL_EMULATOR_SLOW_GPU", MOST_GPUS - 1, -1) == gpu;
}

bool gpu_is_stalled(int gpu) {
    return number("LONGHAUL_EMULATOR_STALLED_GPU", MOST_GPUS - 1, -1) == gpu;
}

void log_event(const char *event) {
    const char *path = g_getenv("LONGHAUL_EMULATOR_LOG");
    if (!path)
        return;
    FILE *file = fopen(path, "a");
    if (!file || fprintf(file, "%s\n", event) < 0 || fclose(file))
        fault("cannot write to %s", path);
}

int visible_gpus(int gpus[MOST_GPUS]) {
    int present = number("LONGHAUL_EMULATOR_GPUS", MOST_GPUS, 2), count = 0;
    const char *list = g_getenv("CUDA_VISIBLE_DEVICES");
    g_auto(GStrv) items = list ? g_strsplit(list, ",", -1) : NULL;
    for (; count < present; count++) {
        gint64 gpu = count;
        if (items &&
            !(items[count] && g_ascii_string_to_signed(items[count], 10, 0, present - 1, &gpu, NULL)))
            break;
        gpus[count] = (int)gpu;
    }
    return count;
}
