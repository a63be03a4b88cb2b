#include "jobs/tasks/bench/kinds.h"

enum { MAX_MESSAGE_BYTES = 1 << 30 };

Json *collective_cells(Fields *fields) {
    static const Axis axes[] = {{"bytes", 1, .max = MAX_MESSAGE_BYTES}, {0}};
    return axes_read_grid(fields, axes, "{\"bytes\": [4096, 65536, 1048576, 16777216]}");
}

CollectivePoint collective_point(const Json *params) {
    return (CollectivePoint){cell_int(params, "bytes")};
}
