#include "coordinator/dashboard/levels.h"

#include "coordinator/compare/change.h"
#include "coordinator/report/student.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

enum { SPIKE_MEMORY = 90 }; // runs

static const double STEP_CHANCE =
    1e-4; // that noise alone makes a difference that is left out of its estimate
static const double SURELY_NOISE = 3.8; // in standard deviations: less than that chance ever asks for
static const double ROUNDING = 1e-5;    // as a share of the largest value
static const double MOST_CORRELATION = 0.7, SPIKE_MARGIN = 1.5;

typedef struct {
    double deviation, freedom, assumed, most;
} Noise;

// Student's bound is boundless after a few runs. Until it is the tighter one, the assumed noise decides, or
// twice the measured noise if that is more.
static double reach_of(Noise noise, double chance) {
    double early =
        student_critical(chance, INFINITY) * fmax(noise.assumed, fmin(2 * noise.deviation, noise.most));
    return noise.freedom > 0 ? fmin(early, student_critical(chance, noise.freedom) * noise.deviation) : early;
}

// From the differences between neighbours, smallest first, up to the first that is too large to be noise. So
// steps and spikes do not count.
static Noise measure_noise(const double *values, size_t count, double assumed, double most) {
    size_t gap_count = count - 1;
    g_autofree double *gaps = g_new(double, count);
    for (size_t i = 0; i < gap_count; i++)
        gaps[i] = fabs(values[i + 1] - values[i]) / M_SQRT2;
    qsort(gaps, gap_count, sizeof *gaps, reals_ascending);
    Noise noise = {.assumed = assumed, .most = fmax(assumed, most)};
    double squares = 0;
    for (size_t i = 0; i < gap_count; i++) {
        bool stands_out = i >= gap_count / 2 && gaps[i] > SURELY_NOISE * noise.deviation &&
                          gaps[i] > reach_of(noise, STEP_CHANCE);
        if (stands_out || gaps[i] > SURELY_NOISE * noise.most)
            break;
        squares += gaps[i] * gaps[i];
        noise.deviation = sqrt(squares / (double)(i + 1));
        noise.freedom = fmax(1, (double)(i + 1) * 2 / 3); // neighbouring differences share a value
    }
    return noise;
}

// Of the values before a position, and the cheapest way to split them.
typedef struct {
    double sum, cost;
    size_t position, last_start;
} Prefix;

// Optimal partitioning: the least squared error, where each level costs the square of the reach. Every split
// has the same sum of squared values, so that is left out.
static void partition(Levels *found, const double *values, size_t count) {
    g_autofree Prefix *prefixes = g_new0(Prefix, count + 1);
    g_autofree double *inverses = g_new(double, count + 1);
    size_t used = 0;
    for (size_t i = 0; i < count; i++) {
        if (found->spikes[i])
            continue;
        prefixes[used].position = i;
        double sum = prefixes[used].sum + values[i] - values[0], least = INFINITY;
        size_t best = 0;
        used++;
        inverses[used] = 1 / (double)used;
        for (size_t start = 0; start < used; start++) {
            double part = sum - prefixes[start].sum;
            double cost = prefixes[start].cost - part * part * inverses[used - start];
            if (cost < least)
                least = cost, best = start;
        }
        prefixes[used] = (Prefix){sum, least + found->reach * found->reach, count, best};
    }
    g_array_set_size(found->levels, 0);
    for (size_t end = used; end > 0; end = prefixes[end].last_start) {
        size_t start = prefixes[end].last_start;
        Level level = {prefixes[start].position, prefixes[end].position, end - start,
                       values[0] + (prefixes[end].sum - prefixes[start].sum) / (double)(end - start)};
        g_array_prepend_val(found->levels, level);
    }
}

// Returns the height of the second highest recent spike: one alone may have been a real fault, soon fixed.
static double mark_spikes(Levels *found, size_t count) {
    double highest = 0, second = 0;
    for (size_t i = 1; i + 1 < found->levels->len; i++) {
        const Level *level = level_at(found, i);
        double before = level->mean - level[-1].mean, after = level->mean - level[1].mean;
        if (level->count > 1 || before * after <= 0)
            continue;
        found->spikes[level->first] = true;
        double height = level->first + SPIKE_MEMORY >= count ? fmin(fabs(before), fabs(after)) : 0;
        second = fmax(second, fmin(highest, height));
        highest = fmax(highest, height);
    }
    return second;
}

// A machine that is slow for days on end makes neighbours agree, and means stray further than they suggest.
static double wander_factor(const Levels *found, const double *values, size_t count) {
    double squares = 0, products = 0, previous = 0;
    for (size_t i = 0; i < found->levels->len; i++) {
        const Level *level = level_at(found, i);
        for (size_t at = level->first; at < level->end; at++) {
            double residual = values[at] - level->mean;
            squares += residual * residual;
            products += residual * previous;
            previous = residual;
        }
    }
    double correlation = products / squares - 1 / sqrt((double)count); // less what chance gives
    correlation = correlation > 0 ? fmin(correlation, MOST_CORRELATION) : 0;
    return sqrt(1 + correlation) / (1 - correlation);
}

// A series that is given to spikes needs a second run to show that a change of their size is not another.
static void doubt_newest(Levels *found, double spike_height) {
    const Level *last = level_at(found, found->levels->len - 1);
    if (found->levels->len < 2 || last->count > 1 ||
        fabs(last->mean - last[-1].mean) > SPIKE_MARGIN * spike_height)
        return;
    found->spikes[last->first] = true;
    g_array_index(found->levels, Level, found->levels->len - 2).end = last->end;
    g_array_set_size(found->levels, found->levels->len - 1);
}

Levels levels_find(const double *values, size_t count, double assumed_noise, double most_noise,
                   size_t series_count) {
    double rounding = FLT_MIN;
    for (size_t i = 0; i < count; i++)
        rounding = fmax(rounding, ROUNDING * fabs(values[i]));
    Noise noise = measure_noise(values, count, assumed_noise, most_noise);
    Levels found = {.levels = g_array_new(false, false, sizeof(Level)),
                    .spikes = g_new0(bool, count),
                    .noise = noise.deviation > rounding ? fmin(noise.deviation, noise.most) : 0,
                    .reach = fmax(rounding, reach_of(noise, FALSE_ALARMS / (double)(series_count * count)))};
    partition(&found, values, count);
    if (found.levels->len == 1)
        return found;
    double spike_height = mark_spikes(&found, count);
    if (found.noise > 0)
        found.reach *= wander_factor(&found, values, count);
    partition(&found, values, count);
    if (found.noise > 0)
        doubt_newest(&found, spike_height);
    return found;
}

void levels_clear(Levels *levels) {
    g_clear_pointer(&levels->levels, g_array_unref);
    g_clear_pointer(&levels->spikes, g_free);
}

const Level *level_at(const Levels *levels, size_t index) {
    return &g_array_index(levels->levels, Level, index);
}

double levels_margin(const Levels *levels, size_t count_a, size_t count_b) {
    return levels->reach * sqrt(1 / (double)count_a + 1 / (double)count_b);
}
