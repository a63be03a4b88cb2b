#include "coordinator/compare/change.h"
#include "coordinator/report/student.h"
#include "tests/support/support.h"

#include <math.h>
#include <string.h>

enum { TRIALS = 2000, DEFAULT_ROUNDS = 5, MAX_ROUNDS = 20, MAX_POINTS = 12 };

// Three standard deviations above what a rate of exactly 1% gives in this many trials.
enum { MOST_ALARMS = 33 };

static void assert_near(double value, double expected, double tolerance) {
    if (!(fabs(value - expected) <= tolerance * fabs(expected)))
        fail_msg("%.10g is not %.10g", value, expected);
}

// From scipy.stats.t.isf(chance / 2, freedom).
static void students_distribution_is_scipys(void **state) {
    (void)state;
    static const struct {
        double chance, freedom, t;
    } cases[] = {{0.01, 1, 63.65674116},    {1e-6, 1, 636619.7724},        {0.01, 2, 9.924843201},
                 {1e-4, 2.37, 54.41588164}, {0.05, 4, 2.776445105},        {0.001, 7.5, 5.207725656},
                 {0.2, 30, 1.310415025},    {1e-5, 242.1, 4.512498519},    {0.05, 5e4, 1.960011431},
                 {1e-7, 9e5, 5.32676735},   {0.01, INFINITY, 2.575829304}, {1e-8, INFINITY, 5.730728868}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        assert_near(student_critical(cases[i].chance, cases[i].freedom), cases[i].t, 1e-7);
        assert_near(student_tails(-cases[i].t, cases[i].freedom), cases[i].chance, 1e-6);
    }
}

// From scipy.stats.trim_mean(log(rounds), 0.2).
static void a_time_is_a_trimmed_geometric_mean(void **state) {
    (void)state;
    assert_near(exp(timing_of((double[]){10.2, 10.9, 9.7, 31.0, 10.4}, 5, 0).centre), 10.495907702, 1e-9);
}

// From scipy.stats.ttest_ind(log(b), log(a), equal_var=False).confidence_interval(0.99).
static void few_rounds_get_welchs_interval(void **state) {
    (void)state;
    Change change = change_of_time(timing_of((double[]){10.2, 10.9, 9.7}, 3, 0),
                                   timing_of((double[]){12.1, 11.9, 12.4}, 3, 0));
    assert_near(change_interval(change, 1).low, 0.914381793, 1e-7);
    assert_near(change_interval(change, 1).high, 1.530533496, 1e-7);
}

static Change flips(int wins, int losses, int n) {
    Tally a = {0};
    PairedTally pairs = {0};
    for (int i = 0; i < n; i++) {
        tally_add(&a, i >= n - losses ? 100 : 0);
        paired_add(&pairs, i < wins ? 100 : 0, i >= n - losses ? 100 : 0);
    }
    return change_of_score(&a, &pairs, NULL);
}

static const char *verdict_of(Change change, size_t tests) {
    return change_verdict(change, change_interval(change, tests), 0);
}

static bool alarms(Change change, size_t tests) {
    return strcmp(verdict_of(change, tests), "no change") != 0;
}

// The interval's ends are scipy.optimize.brentq's roots of the score statistic at norm.isf(0.005).
static void flips_are_judged_no_more_boldly_than_by_the_exact_sign_test(void **state) {
    (void)state;
    assert_near(change_interval(flips(2, 20, 100), 1).low, -29.564950179, 1e-8);
    assert_near(change_interval(flips(2, 20, 100), 1).high, -5.729167468, 1e-8);
    assert_string_equal(verdict_of(flips(2, 20, 100), 1), "worse");
    assert_string_equal(verdict_of(flips(20, 2, 100), 1), "better");
    for (int losses = 1; losses <= 30; losses++) {
        for (size_t tests = 1; tests <= 1000; tests *= 10) {
            bool exact = ldexp(2, -losses) <= FALSE_ALARMS / (double)tests;
            assert_true(exact || !alarms(flips(0, losses, losses), tests));
            assert_true(exact || !alarms(flips(0, losses, 500), tests));
        }
    }
    assert_string_equal(verdict_of(flips(0, 9, 9), 1), "worse");
}

// Standard deviations of the time's logarithm.
typedef struct {
    double assumed;     // between runs, as the comparison is told
    double run, round;  // the true ones
    bool run_is_shared; // by all points, as a time of day is; otherwise each has its own, as with memory
                        // layout
    double outlier;     // 0, or a factor on one round of each point
    int rounds, points;
    double round_in_b; // 0 for the same as in A
} Machine;

static void simulate_run(GRand *random, Machine machine, double slowdown, Timing *timings) {
    double shift = machine.run * random_normal(random), rounds[MAX_ROUNDS];
    for (int point = 0; point < machine.points; point++) {
        shift = machine.run_is_shared ? shift : machine.run * random_normal(random);
        for (int i = 0; i < machine.rounds; i++)
            rounds[i] = (point + 1) * slowdown * exp(shift + machine.round * random_normal(random));
        rounds[0] *= machine.outlier ? machine.outlier : 1;
        timings[point] = timing_of(rounds, machine.rounds, machine.assumed);
    }
}

// How many comparisons find a change: in any point or the mean, or else in the first point.
static int count_alarms(Machine machine, double slowdown) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    size_t tests = machine.points + (machine.points > 1);
    Machine in_b = machine;
    in_b.round = machine.round_in_b ? machine.round_in_b : machine.round;
    int count = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        Timing a[MAX_POINTS], b[MAX_POINTS];
        simulate_run(random, machine, 1, a);
        simulate_run(random, in_b, slowdown, b);
        bool alarm = slowdown == 1 && alarms(change_of_times(a, b, machine.points), tests);
        for (int point = 0; point < (slowdown == 1 ? machine.points : 1); point++)
            alarm |= alarms(change_of_time(a[point], b[point]), tests);
        count += alarm;
    }
    return count;
}

static void like_runs_raise_an_alarm_once_in_a_hundred_at_most(void **state) {
    (void)state;
    static const Machine machines[] = {
        {CPU_RUN_NOISE, CPU_RUN_NOISE, 0.001, false, 0, DEFAULT_ROUNDS, 1, 0},
        {CPU_RUN_NOISE, CPU_RUN_NOISE, 0.001, false, 0, DEFAULT_ROUNDS, MAX_POINTS, 0},
        {CPU_RUN_NOISE, CPU_RUN_NOISE, 0.03, true, 3, DEFAULT_ROUNDS, 4, 0},
        {CPU_RUN_NOISE, CPU_RUN_NOISE, 0.2, false, 0, DEFAULT_ROUNDS, 4, 0},
        {CPU_RUN_NOISE, CPU_RUN_NOISE, 0.1, true, 0, MAX_ROUNDS, 4, 0},
        {CPU_RUN_NOISE, CPU_RUN_NOISE, 0.05, true, 0, 2, 4, 0},
        {CPU_RUN_NOISE, CPU_RUN_NOISE, 0.05, true, 0, 3, 4, 0},
        {GPU_RUN_NOISE, GPU_RUN_NOISE, 0.005, false, 0, DEFAULT_ROUNDS, 4, 0},
        {GPU_RUN_NOISE, GPU_RUN_NOISE, 0.05, false, 0, DEFAULT_ROUNDS, 1, 0},
        {GPU_RUN_NOISE, GPU_RUN_NOISE, 0.05, false, 0, DEFAULT_ROUNDS, MAX_POINTS, 0},
        {GPU_RUN_NOISE, GPU_RUN_NOISE, 0.05, false, 0, 2, 4, 0},
        {GPU_RUN_NOISE, GPU_RUN_NOISE, 0.002, false, 0, DEFAULT_ROUNDS, 4, 0.05},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(machines); i++)
        assert_in_range(count_alarms(machines[i], 1), 0, MOST_ALARMS);
}

static void half_the_speed_is_always_caught(void **state) {
    (void)state;
    static const double outliers[] = {0, 0.3, 10};
    for (size_t i = 0; i < G_N_ELEMENTS(outliers); i++)
        assert_int_equal(
            count_alarms((Machine){CPU_RUN_NOISE, 0.03, 0.03, true, outliers[i], DEFAULT_ROUNDS, 4, 0}, 2),
            TRIALS);
}

static void four_percent_shows_on_a_steady_gpu(void **state) {
    (void)state;
    Machine machine = {GPU_RUN_NOISE, 0.002, 0.002, true, 0, DEFAULT_ROUNDS, 4, 0};
    assert_int_equal(count_alarms(machine, 1.04), TRIALS);
}

// A run redraws this share of the samples' scores: all of them with sampling, and few with other last bits.
static Change simulate_scores(GRand *random, int n, double redrawn, bool graded) {
    Tally a = {0};
    PairedTally pairs = {0};
    for (int i = 0; i < n; i++) {
        double scores[2];
        for (int side = 0; side < 2; side++)
            scores[side] = g_rand_boolean(random) ? 0 : graded ? 100 * g_rand_double(random) : 100;
        tally_add(&a, scores[0]);
        paired_add(&pairs, scores[g_rand_double(random) < redrawn], scores[0]);
    }
    return change_of_score(&a, &pairs, NULL);
}

static Change simulate_windows(GRand *random, int n) {
    RateTally a = {0}, differences = {0};
    for (int i = 0; i < n; i++) {
        double tokens = g_rand_int_range(random, 1000, 2048);
        rate_add(&a, 2 * tokens, tokens);
        rate_add(&differences, 0.1 * sqrt(tokens) * random_normal(random), tokens);
    }
    return change_of_rate(CHANGE_OF_PERPLEXITY, &a, &differences);
}

static void like_scores_share_the_same_one_in_a_hundred(void **state) {
    (void)state;
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    for (int n = 3; n < 300; n *= 4) {
        int count = 0;
        for (int trial = 0; trial < TRIALS; trial++) {
            Change changes[] = {simulate_scores(random, n, 1, false), simulate_scores(random, n, 1, true),
                                simulate_scores(random, n, 0.1, false), simulate_windows(random, n)};
            bool alarm = false;
            for (size_t i = 0; i < G_N_ELEMENTS(changes); i++)
                alarm |= alarms(changes[i], G_N_ELEMENTS(changes));
            count += alarm;
        }
        assert_in_range(count, 0, MOST_ALARMS);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(students_distribution_is_scipys),
        cmocka_unit_test(a_time_is_a_trimmed_geometric_mean),
        cmocka_unit_test(few_rounds_get_welchs_interval),
        cmocka_unit_test(flips_are_judged_no_more_boldly_than_by_the_exact_sign_test),
        cmocka_unit_test(like_runs_raise_an_alarm_once_in_a_hundred_at_most),
        cmocka_unit_test(half_the_speed_is_always_caught),
        cmocka_unit_test(four_percent_shows_on_a_steady_gpu),
        cmocka_unit_test(like_scores_share_the_same_one_in_a_hundred),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
