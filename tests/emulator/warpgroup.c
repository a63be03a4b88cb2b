#include "tests/emulator/warpgroup.h"

#include "tests/emulator/arithmetic.h"
#include "tests/emulator/layouts.h"
#include "tests/emulator/ordering.h"

#include <glib.h>

enum { A_REGISTERS = 4, MOST_SUMS = 8, MOST_FRAGMENTS = 64, MOST_COMMITS = 64 };

// A signalling NaN, so that arithmetic in place changes it too.
static const uint32_t IN_FLIGHT = 0x7FA5A5A5;

// Accumulators in flight, and the number of the last wgmma that adds to them.
typedef struct {
    int number, columns;
    float *registers[GROUP_THREADS];
    _Alignas(64) float values[WGMMA_ROWS * WGMMA_MOST_COLUMNS];
} Sum;

// Registers that a wgmma in flight reads as A.
typedef struct {
    int number, line;
    const uint32_t *registers[GROUP_THREADS];
    uint32_t values[GROUP_THREADS][A_REGISTERS];
} Fragment;

// A thread's stack as it was at the last wgmma.fence.
typedef struct {
    Stack stack;
    uint64_t *copy;
    size_t room;
} Snapshot;

typedef struct {
    int issued, completed, commit_count;
    bool fenced;
    int retired_count;
    const float *retired[MOST_SUMS]; // the first thread's accumulators that came back since the fence
    int commits[MOST_COMMITS];       // how many had been issued at each of the latest
    Sum sums[MOST_SUMS];
    Fragment fragments[MOST_FRAGMENTS]; // by number, in a ring
    Snapshot snapshots[GROUP_THREADS];
} Group;

static Group groups[MOST_GROUPS];

static int own_group(void) {
    return thread_number() / GROUP_THREADS;
}

static bool in_flight(const Group *group, int number) {
    return number > group->completed;
}

void warpgroups_start_block(void) {
    for (Group *group = groups; group < groups + MOST_GROUPS; group++) {
        // Numbers start again, so nothing may be left with an old one.
        for (int i = 0; group->issued && i < MOST_FRAGMENTS; i++)
            group->fragments[i].number = group->sums[i % MOST_SUMS].number = 0;
        group->issued = group->completed = group->commit_count = group->retired_count = 0;
        group->fenced = false;
    }
}

void warpgroups_end_block(void) {
    for (int i = 0; i < MOST_GROUPS; i++)
        if (in_flight(&groups[i], groups[i].issued))
            fault("warpgroup %d ended with a wgmma in flight", i);
}

// memcpy() would show AddressSanitizer the gaps between variables, so the words are copied one by one.
static void take_snapshot(Snapshot *snapshot, Stack stack) {
    if (stack.bytes > snapshot->room)
        snapshot->copy = g_realloc(snapshot->copy, snapshot->room = stack.bytes);
    snapshot->stack = stack;
    uint64_t *copy = snapshot->copy;
    for (size_t i = 0; i < stack.bytes / sizeof *copy; i++)
        copy[i] = ((const volatile uint64_t *)stack.start)[i];
}

void group_fence(void *const operands[]) {
    (void)operands;
    Group *group = &groups[own_group()];
    group->fenced = true;
    group->retired_count = 0;
    for (int thread = 0; thread < GROUP_THREADS; thread++)
        take_snapshot(&group->snapshots[thread], thread_stack(own_group() * GROUP_THREADS + thread));
}

static void require_fence(bool fenced, int line, const char *since) {
    if (!fenced)
        fault("the wgmma at line %d has no wgmma.fence since %s", line, since);
}

static bool same_as_at_fence(const Snapshot *snapshot, const void *registers, size_t bytes) {
    size_t offset = (uintptr_t)registers - (uintptr_t)snapshot->stack.start;
    return offset >= snapshot->stack.bytes || !memcmp((char *)snapshot->copy + offset, registers, bytes);
}

// Finds the accumulators among those in flight, or returns a free place for them.
static Sum *find_sum(Group *group, const Wgmma *first) {
    Sum *unused = NULL;
    int columns = first->shape.columns;
    for (Sum *sum = group->sums; sum < group->sums + MOST_SUMS; sum++) {
        if (!in_flight(group, sum->number))
            unused = unused ? unused : sum;
        else if (sum->registers[0] == first->d && sum->columns == columns)
            return sum;
        else if (first->d < sum->registers[0] + sum->columns / 2 &&
                 sum->registers[0] < first->d + columns / 2)
            fault("the wgmma at line %d shares accumulators with one of another shape", first->shape.line);
    }
    if (!unused)
        fault("more than %d sets of accumulators in flight are not emulated", MOST_SUMS);
    return unused;
}

static void take_accumulators(Group *group, Sum *sum, void *const operands[]) {
    const Wgmma *first = operands[0];
    int columns = sum->columns = first->shape.columns, line = first->shape.line;
    for (int i = 0; i < group->retired_count; i++)
        require_fence(group->retired[i] != first->d, line, "its accumulators came back");
    for (int thread = 0; thread < GROUP_THREADS; thread++) {
        float *d = sum->registers[thread] = ((const Wgmma *)operands[thread])->d;
        require_fence(!first->shape.accumulate ||
                          same_as_at_fence(&group->snapshots[thread], d, columns / 2 * sizeof *d),
                      line, "its accumulators were written");
        for (int i = 0; i < columns / 2; i += 2) {
            Place place = accumulator_place(thread, i);
            memcpy(&sum->values[place.row * columns + place.column], d + i, 2 * sizeof *d);
        }
        for (int i = 0; i < columns / 2; i++)
            memcpy(d + i, &IN_FLIGHT, sizeof *d);
    }
}

static void return_accumulators(Group *group, const Sum *sum) {
    for (int thread = 0; thread < GROUP_THREADS; thread++) {
        float *d = sum->registers[thread];
        uint32_t changes = 0;
        for (int i = 0; i < sum->columns / 2; i++)
            changes |= float_bits(d[i]) ^ IN_FLIGHT;
        if (changes)
            fault("thread %d of the warpgroup wrote the accumulators of a wgmma in flight", thread);
        for (int i = 0; i < sum->columns / 2; i += 2) {
            Place place = accumulator_place(thread, i);
            memcpy(d + i, &sum->values[place.row * sum->columns + place.column], 2 * sizeof *d);
        }
    }
    if (group->retired_count < MOST_SUMS)
        group->retired[group->retired_count++] = sum->registers[0];
}

static int element_bytes(WgmmaType type) {
    return type == WGMMA_E4M3 ? 1 : 2;
}

static void widen(float *out, size_t step, const void *from, int count, WgmmaType type) {
    if (type == WGMMA_E4M3) {
        const float *table = e4m3_table();
        for (int i = 0; i < count; i++)
            out[i * step] = table[((const uint8_t *)from)[i]];
    } else {
        const float *table = widening_table(type == WGMMA_F16 ? DTYPE_F16 : DTYPE_BF16);
        for (int i = 0; i < count; i++)
            out[i * step] = table[((const uint16_t *)from)[i]];
    }
}

// An operand in float32, with element (outer, inner) at outer * outer_step + inner * inner_step.
typedef struct {
    float *values;
    int outers;
    size_t outer_step, inner_step;
} Widened;

static void read_shared(Widened out, const WgmmaReader *reader, const WgmmaShape *shape, uint64_t descriptor,
                        bool mn_major) {
    Descriptor matrix = decode_descriptor(descriptor);
    if (matrix.other_bits)
        fault("the wgmma at line %d has a base offset or reserved bits in a descriptor", shape->line);
    if (matrix.span != UNSWIZZLED && matrix.start / 128 % (matrix.span / UNSWIZZLED))
        fault("the wgmma at line %d starts at address %u, where its swizzle pattern does not", shape->line,
              matrix.start);
    int bytes = element_bytes(shape->type), run = CHUNK_BYTES / bytes;
    if (mn_major && bytes != 2)
        fault("the wgmma at line %d transposes an operand that is not of 16 bits", shape->line);
    for (int outer = 0; outer < out.outers; outer += mn_major ? run : 1)
        for (int inner = 0; inner < WGMMA_DEPTH_BYTES / bytes; inner += mn_major ? 1 : run)
            widen(out.values + outer * out.outer_step + inner * out.inner_step,
                  mn_major ? out.outer_step : out.inner_step,
                  wgmma_read(reader, operand_address(&matrix, mn_major, bytes, outer, inner)), run,
                  shape->type);
}

static void read_registers(Widened out, Group *group, void *const operands[]) {
    const WgmmaShape *shape = &((const Wgmma *)operands[0])->shape;
    Fragment *fragment = &group->fragments[group->issued % MOST_FRAGMENTS];
    if (in_flight(group, fragment->number))
        fault("more than %d wgmmas in flight are not emulated", MOST_FRAGMENTS);
    fragment->number = group->issued;
    fragment->line = shape->line;
    int bytes = element_bytes(shape->type), run = (int)sizeof(uint32_t) / bytes;
    for (int thread = 0; thread < GROUP_THREADS; thread++) {
        const uint32_t *a = fragment->registers[thread] = ((const Wgmma *)operands[thread])->a;
        require_fence(same_as_at_fence(&group->snapshots[thread], a, sizeof *fragment->values), shape->line,
                      "its registers of A were written");
        memcpy(fragment->values[thread], a, sizeof *fragment->values);
        for (int i = 0; i < A_REGISTERS; i++) {
            Place place = left_operand_place(thread, i * run, bytes);
            widen(out.values + place.row * out.outer_step + place.column, 1, a + i, run, shape->type);
        }
    }
}

static void require_unchanged(const Fragment *fragment) {
    for (int thread = 0; thread < GROUP_THREADS; thread++)
        for (int i = 0; i < A_REGISTERS; i++)
            if (fragment->registers[thread][i] != fragment->values[thread][i])
                fault(
                    "thread %d of the warpgroup wrote the registers of A of the wgmma in flight from line %d",
                    thread, fragment->line);
}

void group_wgmma(void *const operands[]) {
    static _Alignas(64) float a[WGMMA_ROWS * WGMMA_DEPTH_BYTES], b[WGMMA_DEPTH_BYTES * WGMMA_MOST_COLUMNS];
    const Wgmma *first = operands[0];
    const WgmmaShape *shape = &first->shape;
    Group *group = &groups[own_group()];
    for (int thread = 1; thread < GROUP_THREADS; thread++)
        if (memcmp(shape, &((const Wgmma *)operands[thread])->shape, sizeof *shape) != 0)
            fault("the threads of the wgmma at line %d differ in its descriptors or flags", shape->line);
    int columns = shape->columns, depth = WGMMA_DEPTH_BYTES / element_bytes(shape->type);
    if (columns < 8 || columns > WGMMA_MOST_COLUMNS || columns % 8)
        fault("no wgmma has %d columns", columns);
    require_fence(group->fenced, shape->line, "the kernel started");

    Sum *sum = find_sum(group, first);
    if (!in_flight(group, sum->number))
        take_accumulators(group, sum, operands);
    sum->number = ++group->issued;
    WgmmaReader reader = wgmma_reader(own_group(), sum->number);
    Widened left = {a, WGMMA_ROWS, depth, 1}, right = {b, columns, 1, columns};
    if (first->a)
        read_registers(left, group, operands);
    else
        read_shared(left, &reader, shape, shape->a, shape->a_mn_major);
    read_shared(right, &reader, shape, shape->b, shape->b_mn_major);
    if (!shape->accumulate)
        memset(sum->values, 0, sizeof(float) * WGMMA_ROWS * columns);
    add_product(sum->values, a, b, WGMMA_ROWS, columns, depth);
}

void group_commit(void *const operands[]) {
    (void)operands;
    Group *group = &groups[own_group()];
    group->commits[group->commit_count++ % MOST_COMMITS] = group->issued;
}

void group_wait(void *const operands[]) {
    Group *group = &groups[own_group()];
    int left = *(const int *)operands[0], commit = group->commit_count - 1 - left;
    if (left >= MOST_COMMITS)
        fault("more than %d commits in flight are not emulated", MOST_COMMITS);
    int last = commit < 0 ? 0 : group->commits[commit % MOST_COMMITS];
    for (const Sum *sum = group->sums; sum < group->sums + MOST_SUMS; sum++)
        if (in_flight(group, sum->number) && sum->number <= last)
            return_accumulators(group, sum);
    for (const Fragment *fragment = group->fragments; fragment < group->fragments + MOST_FRAGMENTS;
         fragment++)
        if (in_flight(group, fragment->number) && fragment->number <= last)
            require_unchanged(fragment);
    group->completed = MAX(group->completed, last);
    order_wgmmas_completed(own_group(), group->completed);
}
