// The samples of a generated task: every length, at every depth if it has them, a number of times.
#pragma once

#include "jobs/tasks/haystack.h"
#include "jobs/tasks/kind.h"

typedef struct {
    GArray *lengths, *depths; // of double; `depths` may be NULL
    size_t repeats;           // with `limit` applied
} Grid;

typedef struct {
    int length;
    double depth;
} GridPoint;

Grid grid_read(const Task *task, Fields *fields, bool with_depths, int default_repeats);
void grid_clear(Grid *grid);

// A grid's samples for one model: the source of a kind that has one.
typedef struct {
    const Task *task;
    const Grid *grid;
    Haystack *haystack;
} GridSource;

// Makes filler for the longest prompt. Fails if that is too long for the model.
GridSource *grid_open(const Task *task, const Grid *grid, const Prompter *prompter, Filler filler,
                      size_t *count, GError **error);

// Sets the sample's id, seed and params. The point's length is that of the prompt to make.
GridPoint grid_name_sample(const GridSource *source, size_t index, Sample *sample);

// The hooks of a TaskKind. The heading says so if the longest prompts are shorter than their length.
void grid_close(void *data);
void grid_digest(const void *data, Digest *digest);
void grid_describe(const void *data, Json *heading);
