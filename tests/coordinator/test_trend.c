// Seeded simulations of nightly series. Each prints what it counted.
#include "coordinator/dashboard/trend.h"
#include "tests/support/support.h"

#include <math.h>
#include <string.h>

enum { NIGHTS = 60, MOST_NIGHTS = 365, MANY = 300 };

static PastRun runs[MOST_NIGHTS];
static const Setup CPU = {0}, GPU = {.on_gpu = true};

typedef struct {
    Scale scale;
    const Setup *setup;
    size_t among; // series in all
    double half_width;
    int64_t samples;
    double values[MOST_NIGHTS];
} Nights;

// With 1% noise.
static Nights noisy(GRand *random, Scale scale, size_t among) {
    Nights nights = {scale, g_rand_boolean(random) ? &CPU : &GPU, among, .samples = 200};
    for (int i = 0; i < MOST_NIGHTS; i++)
        nights.values[i] = 50 * (1 + 0.01 * random_normal(random));
    return nights;
}

static Nights exact(double value, double half_width, int64_t samples) {
    Nights nights = {SCALE_SCORE, &CPU, MANY, half_width, .samples = samples};
    for (int i = 0; i < MOST_NIGHTS; i++)
        nights.values[i] = value;
    return nights;
}

static void multiply(Nights *nights, int from, int to, double factor) {
    for (int i = from; i < to; i++)
        nights->values[i] *= factor;
}

typedef struct {
    bool regressed;
    int since, changes, small;
} Verdict;

// As on the morning after so many nights. `accepted_on` is a night, or -1.
static Verdict judge_accepted(const Nights *nights, int count, int accepted_on) {
    g_autoptr(GArray) points = g_array_new(false, false, sizeof(Point));
    g_autoptr(GArray) accepted = g_array_new(false, false, sizeof(AcceptedRun));
    for (int i = 0; i < count; i++) {
        double value = nights->values[i];
        runs[i] = (PastRun){.name = "night", .started = i, .index = i};
        Point point = {&runs[i], value, value - nights->half_width, value + nights->half_width,
                       .n = nights->samples};
        g_array_append_val(points, point);
    }
    g_array_append_vals(accepted, &(AcceptedRun){accepted_on, "night"}, 1);
    RunSeries series = {nights->setup,
                        .scale = nights->scale,
                        .lower_is_better = nights->scale == SCALE_TIME,
                        .judged = true,
                        .sampled = nights->scale == SCALE_SCORE,
                        .points = points};
    g_auto(Trend) trend = trend_of(&series, nights->among, accepted);
    Verdict verdict = {trend.regressed, .since = trend.regressed ? (int)trend.regressed_since->index : -1};
    for (unsigned i = 0; i < trend.shifts->len; i++)
        ++*(g_array_index(trend.shifts, Shift, i).kind == SHIFT_SMALL ? &verdict.small : &verdict.changes);
    return verdict;
}

static Verdict judge(const Nights *nights, int count) {
    return judge_accepted(nights, count, -1);
}

// How often the check turns from passing to failing, when it is run each morning.
static int alarms_of(const Nights *nights) {
    int alarms = 0;
    bool failing = false;
    for (int count = 1; count <= NIGHTS; count++) {
        bool fails = judge(nights, count).regressed;
        alarms += fails && !failing;
        failing = fails;
    }
    return alarms;
}

static void a_planted_step_is_placed_within_two_nights(void **state) {
    (void)state;
    enum { TRIALS = 2000 };
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    int placed = 0, exactly = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        Nights nights = noisy(random, trial % 2 ? SCALE_TIME : SCALE_SCORE, trial % 4 < 2 ? 1 : MANY);
        int night = g_rand_int_range(random, 5, NIGHTS - 4);
        multiply(&nights, night, NIGHTS, nights.scale == SCALE_TIME ? 1.05 : 0.95);
        Verdict verdict = judge(&nights, NIGHTS);
        placed += verdict.regressed && abs(verdict.since - night) <= 2;
        exactly += verdict.since == night;
    }
    print_message("placed %d of %d steps, %d on the very night\n", placed, TRIALS, exactly);
    assert_in_range(placed, TRIALS * 0.995, TRIALS);
}

static void pure_noise_raises_at_most_one_alarm(void **state) {
    (void)state;
    enum { TRIALS = 2000, REPLAYS = 200 };
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    int changes = 0, alarms = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        Nights nights = noisy(random, trial % 2 ? SCALE_TIME : SCALE_SCORE, 1);
        int seen = judge(&nights, NIGHTS).changes, raised = trial < REPLAYS ? alarms_of(&nights) : 0;
        assert_in_range(seen, 0, 1);
        assert_in_range(raised, 0, 1);
        changes += seen, alarms += raised;
    }
    print_message("%d changes in %d histories; %d alarms in %d checked each morning\n", changes, TRIALS,
                  alarms, REPLAYS);
    assert_in_range(changes, 0, TRIALS / 100);
    assert_in_range(alarms, 0, REPLAYS / 20);
}

static void hundreds_of_series_share_the_false_alarms(void **state) {
    (void)state;
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    int alarms = 0, changes = 0;
    for (int series = 0; series < MANY; series++) {
        Nights nights = noisy(random, SCALE_TIME, MANY);
        alarms += alarms_of(&nights);
        changes += judge(&nights, MOST_NIGHTS).changes;
    }
    print_message("%d series: %d alarms in %d mornings, %d changes in a year\n", MANY, alarms, NIGHTS,
                  changes);
    assert_in_range(alarms + changes, 0, 1);
}

static void a_large_regression_fails_from_its_first_night_on(void **state) {
    (void)state;
    g_autoptr(GRand) random = g_rand_new_with_seed(4);
    for (int trial = 0; trial < 300; trial++) {
        Nights nights = noisy(random, SCALE_TIME, MANY);
        int night = 1 + trial % (NIGHTS - 1);
        multiply(&nights, night, MOST_NIGHTS, night < 20 ? 1.5 : night < 40 ? 1.2 : 1.12);
        assert_int_equal(judge(&nights, night + 1).since, night);
        assert_int_equal(judge(&nights, night + 2).since, night);
        assert_int_equal(judge(&nights, night + 100).since, night);
    }
}

static void slow_drift_adds_up(void **state) {
    (void)state;
    g_autoptr(GRand) random = g_rand_new_with_seed(5);
    for (int trial = 0; trial < 100; trial++) {
        Nights nights = noisy(random, SCALE_TIME, MANY);
        for (int night = 0; night < 100; night++)
            multiply(&nights, night, 100, 1.001);
        assert_true(judge(&nights, 100).regressed);
    }
    Nights score = exact(50, 4, 200);
    for (int step = 1; step <= 5; step++)
        multiply(&score, 10 * step, NIGHTS, 0.99);
    assert_false(judge(&score, 25).regressed);
    assert_true(judge(&score, NIGHTS).regressed);
}

static void spikes_and_slow_spells_seldom_fail(void **state) {
    (void)state;
    enum { TRIALS = 1000 };
    g_autoptr(GRand) random = g_rand_new_with_seed(6);
    int spiked = 0, wandered = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        Nights spiky = noisy(random, SCALE_TIME, MANY), wandering = noisy(random, SCALE_TIME, MANY);
        for (int night = 11; night < NIGHTS; night += 16)
            multiply(&spiky, night, night + 1, 1.2);
        spiked += judge(&spiky, NIGHTS).regressed; // whose last night is a spike
        multiply(&spiky, NIGHTS, NIGHTS + 1, 1.2);
        assert_true(judge(&spiky, NIGHTS + 1).regressed);
        for (int night = 1; night < NIGHTS; night++)
            wandering.values[night] += 0.5 * (wandering.values[night - 1] - 50);
        wandered += judge(&wandering, NIGHTS).regressed;
    }
    print_message("of %d series, %d fail on a usual spike and %d with correlated nights\n", TRIALS, spiked,
                  wandered);
    assert_in_range(spiked + wandered, 0, TRIALS / 100);
}

static void an_exact_score_counts_changes_beyond_a_sample_or_so(void **state) {
    (void)state;
    Nights nights = exact(21.3, 3.5, 200);
    assert_int_equal(judge(&nights, NIGHTS).small + alarms_of(&nights), 0);
    multiply(&nights, 30, NIGHTS, 20.8 / 21.3);
    assert_int_equal(judge(&nights, NIGHTS).small, 1);
    assert_int_equal(alarms_of(&nights), 0);
    nights = exact(21.3, 3.5, 200);
    multiply(&nights, 3, NIGHTS, 0.95);
    assert_int_equal(judge(&nights, 4).since, 3);
    assert_int_equal(judge(&nights, NIGHTS).since, 3);
    nights = exact(100, 25, 4);
    multiply(&nights, 1, NIGHTS, 0);
    assert_int_equal(judge(&nights, 2).since, 1);
    nights = exact(0, 25, 4);
    assert_int_equal(judge(&nights, NIGHTS).small + alarms_of(&nights), 0);
}

static void a_score_that_changes_on_most_nights_is_not_taken_for_noisy(void **state) {
    (void)state;
    static const double histories[][4] = {{90, 50, 10, 10}, {90, 50, 60, 55}, {90, 70, 50, 30}};
    for (size_t i = 0; i < G_N_ELEMENTS(histories); i++) {
        Nights nights = exact(0, 7, 200);
        memcpy(nights.values, histories[i], sizeof histories[i]);
        for (int count = 2; count <= 4; count++)
            assert_true(judge(&nights, count).regressed);
    }
    Nights flapping = exact(90, 7, 200);
    flapping.values[1] = flapping.values[3] = 10;
    assert_false(judge(&flapping, 3).regressed);
    assert_true(judge(&flapping, 4).regressed);
}

static void new_samples_each_night_seldom_fail(void **state) {
    (void)state;
    enum { TRIALS = 100 };
    g_autoptr(GRand) random = g_rand_new_with_seed(8);
    int failed = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        Nights nights = exact(50, 7, 200);
        for (int night = 0; night < NIGHTS; night++)
            nights.values[night] += 3.5 * random_normal(random);
        for (int count = 5; count <= NIGHTS; count += 5)
            failed += judge(&nights, count).regressed;
    }
    print_message("%d of %d mornings fail\n", failed, TRIALS * NIGHTS / 5);
    assert_in_range(failed, 0, TRIALS / 20);
}

static void a_regression_ends_by_recovery_or_acceptance(void **state) {
    (void)state;
    g_autoptr(GRand) random = g_rand_new_with_seed(7);
    for (int trial = 0; trial < 100; trial++) {
        Nights nights = noisy(random, SCALE_TIME, MANY), worse = nights, partly = nights;
        multiply(&nights, 30, 40, 1.2);
        assert_true(judge(&nights, 40).regressed);
        assert_false(judge(&nights, 41).regressed);
        multiply(&partly, 30, NIGHTS, 1.2);
        multiply(&partly, 30, 40, 1.2);
        assert_int_equal(judge(&partly, NIGHTS).since, 30);
        multiply(&worse, 30, NIGHTS, 1.2);
        assert_false(judge_accepted(&worse, NIGHTS, 30).regressed);
        multiply(&worse, 50, NIGHTS, 1.2);
        assert_int_equal(judge_accepted(&worse, NIGHTS, 30).since, 50);
    }
}

static void only_a_lasting_improvement_raises_the_bar(void **state) {
    (void)state;
    Nights brief = exact(50, 4, 200), lasting = brief;
    multiply(&brief, 30, 33, 1.2);
    multiply(&lasting, 30, 40, 1.2);
    assert_false(judge(&brief, NIGHTS).regressed);
    assert_int_equal(judge(&lasting, NIGHTS).since, 40);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_planted_step_is_placed_within_two_nights),
        cmocka_unit_test(pure_noise_raises_at_most_one_alarm),
        cmocka_unit_test(hundreds_of_series_share_the_false_alarms),
        cmocka_unit_test(a_large_regression_fails_from_its_first_night_on),
        cmocka_unit_test(slow_drift_adds_up),
        cmocka_unit_test(spikes_and_slow_spells_seldom_fail),
        cmocka_unit_test(an_exact_score_counts_changes_beyond_a_sample_or_so),
        cmocka_unit_test(a_score_that_changes_on_most_nights_is_not_taken_for_noisy),
        cmocka_unit_test(new_samples_each_night_seldom_fail),
        cmocka_unit_test(a_regression_ends_by_recovery_or_acceptance),
        cmocka_unit_test(only_a_lasting_improvement_raises_the_bar),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
