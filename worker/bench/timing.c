#include "worker/bench/timing.h"

#include "worker/parallel/devices.h"
#include "worker/pulse.h"

#include <math.h>
#include <time.h>

// Clocks take a while to rise, however quick an iteration is.
static const double LEAST_WARM_UP_SECONDS = 0.05, DEFAULT_SECONDS = 0.25, LEAST_LAP_SECONDS = 1e-3;

// A GPU's queue holds this many calls without a pause.
enum { MOST_CALLS = 256 };

double host_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

double slowest(Group *group, double seconds) {
    const double ticks = 1e12;
    return (double)~group_min(group, ~(uint64_t)(seconds * ticks)) / ticks;
}

// At least `count` times, and until `seconds` have passed.
static bool repeat(const Round *round, Iteration *iteration, void *context, bool counts, int count,
                   double seconds, GError **error) {
    double start = host_seconds();
    for (int done = 0; done < count || slowest(round->group, host_seconds() - start) < seconds; done++) {
        pulse();
        if (!iteration(context, counts, error))
            return false;
    }
    return true;
}

bool iterate(const Round *round, Iteration *iteration, void *context, GError **error) {
    int warmups = round->measurement->warmups, iterations = round->measurement->iterations;
    if (!repeat(round, iteration, context, false, MAX(1, warmups), LEAST_WARM_UP_SECONDS, error))
        return false;
    if (round->monitor)
        monitor_start(round->monitor);
    bool done =
        repeat(round, iteration, context, true, MAX(1, iterations), iterations ? 0 : DEFAULT_SECONDS, error);
    if (round->monitor)
        monitor_stop(round->monitor);
    return done;
}

bool stopwatch_lap(Stopwatch *watch, bool adapt, double *seconds, GError **error) {
    Device *device = watch->device;
    const Backend *ops = device->ops;
    int calls = watch->calls = MAX(1, watch->calls);
    slowest(watch->group, 0); // the ranks start together
    if (ops->start_timer)
        ops->start_timer(device);
    double start = host_seconds();
    for (int call = 0; call < calls; call++)
        watch->call(watch->context);
    double own = ops->stop_timer ? ops->stop_timer(device) : host_seconds() - start;
    *seconds = slowest(watch->group, own) / calls;
    if (adapt)
        watch->calls = (int)fmin(MOST_CALLS, ceil(LEAST_LAP_SECONDS / *seconds));
    // Ranks sleep in device_agree, and would be late for the next lap.
    return group_min(watch->group, !ops->finish(device)) || device_agree(watch->group, device, error);
}

typedef struct {
    Stopwatch watch;
    Json *seconds;
} Laps;

static bool run_lap(void *context, bool counts, GError **error) {
    Laps *laps = context;
    double seconds;
    if (!stopwatch_lap(&laps->watch, !counts, &seconds, error))
        return false;
    if (counts)
        json_append(laps->seconds, json_new_float((float)seconds));
    return true;
}

bool time_calls(const Round *round, Device *device, void (*call)(void *context), void *context,
                GError **error) {
    Laps laps = {{round->group, device, call, .context = context},
                 json_set(round->out, "seconds", json_new_array())};
    bool done = iterate(round, run_lap, &laps, error);
    json_set(round->out, "timer", json_new_string(device->ops->start_timer ? "device" : "host"));
    json_set(round->out, "calls", json_new_int(laps.watch.calls));
    return done;
}
