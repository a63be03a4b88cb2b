#include "tests/emulator/registers.h"

#include "kernels/integers.h"
#include "tests/emulator/settings.h"
#include "tests/emulator/threads.h"

#include <glib.h>

enum { REGISTER_FILE = 64 << 10, UNIT = 8, FEWEST = 24, MOST = 256 };

typedef struct {
    Wait wait;
    int count;
    bool raises;
} Request;

// In registers a thread. A limit is 0 until it is first needed.
static int limits[MOST_GROUPS], pool;

void registers_start_block(void) {
    memset(limits, 0, sizeof limits);
    pool = 0;
}

static int *own_limit(void) {
    int *limit = &limits[thread_number() / GROUP_THREADS];
    if (!*limit)
        *limit = min_int(round_up(most_registers(), UNIT), REGISTER_FILE / block_threads() / UNIT * UNIT);
    return limit;
}

static void check_request(void *const operands[]) {
    const Request *request = operands[0];
    int count = request->count, limit = *own_limit();
    for (int thread = 1; thread < GROUP_THREADS; thread++)
        if (((const Request *)operands[thread])->count != count)
            fault("the threads of a warpgroup differ in the setmaxnreg at line %d", request->wait.line);
    if (count < FEWEST || count > MOST || count % UNIT)
        fault("setmaxnreg takes a multiple of %d from %d to %d, and not %d", UNIT, FEWEST, MOST, count);
    if (request->raises ? count < limit : count > limit)
        fault("setmaxnreg.%s cannot go from %d registers to %d", request->raises ? "inc" : "dec", limit,
              count);
}

static bool grant(const Wait *wait) {
    int needed = ((const Request *)wait)->count - *own_limit();
    if (needed > pool)
        return false;
    pool -= needed;
    *own_limit() += needed;
    return true;
}

static char *describe_request(const Wait *wait) {
    return g_strdup_printf("%d more registers a thread, and %d are free",
                           ((const Request *)wait)->count - *own_limit(), pool);
}

void set_register_limit(int count, bool raises, int line) {
    Request request = {{grant, describe_request, line, false}, count, raises};
    meet_group(check_request, &request, line);
    wait_for(&request.wait);
}
