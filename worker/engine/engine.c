// Runs the steps.
#include "worker/engine/admission.h"
#include "worker/parallel/devices.h"

#include <string.h>

Engine *engine_new(Model *model, const ModelSetup *setup, EngineLimits limits) {
    Engine engine = {.model = model,
                     .store = model->store,
                     .setup = setup,
                     .limits = limits,
                     .chunk = model->device->ops->chunk_tokens};
    return g_memdup2(&engine, sizeof engine);
}

void engine_free(Engine *engine) {
    if (!engine)
        return;
    g_queue_clear_full(&engine->readers, free_reader);
    g_queue_clear_full(&engine->running, free_sequence);
    g_queue_clear_full(&engine->finished, free_sequence);
    g_free(engine);
}

void engine_hold_decoding(Engine *engine, bool held) {
    engine->decoding_held = held;
}

// A segment comes from a running sequence or from a reader's prefill.
typedef struct {
    Sequence *sequence;
    Reader *reader;
} Source;

typedef struct {
    GArray *segments, *sources;
    int room, rows;
} Step;

static void step_add(Step *step, Segment segment, Source source) {
    if (!segment.count)
        return;
    g_array_append_val(step->segments, segment);
    g_array_append_val(step->sources, source);
    step->room -= segment.generated ? 0 : segment.count;
    step->rows += segment.count;
}

static void add_sequences(const Engine *engine, Step *step, bool generating) {
    for (GList *item = engine->running.head; item; item = item->next) {
        Segment segment = sequence_segment(item->data, step->room);
        if (segment.generated == generating)
            step_add(step, segment, (Source){.sequence = item->data});
    }
}

static void take_outcome(Engine *engine, const Segment *segment, Source source, double seconds) {
    if (source.reader) {
        lane_advance(source.reader->lane);
        uint64_t fork = lane_fork_bytes(source.reader->lane);
        if (!fork || has_room_for(engine, fork))
            lane_fork(source.reader->lane);
        source.reader->last = *segment;
        source.reader->seconds += seconds;
        engine->report->prompt_tokens += source.reader->rereads ? 0 : segment->count;
        return;
    }
    int64_t start = g_get_monotonic_time();
    sequence_advance(source.sequence, segment);
    source.sequence->result.own_seconds += seconds + seconds_since(start);
    engine->report->generated_tokens += segment->chooses;
    engine->report->prompt_tokens += source.sequence->unasked ? 0 : segment->scoring.rows;
    if (set_aside(engine, source.sequence))
        g_queue_remove(&engine->running, source.sequence);
}

static Segment reader_segment(const Reader *reader, int room) {
    Segment segment = lane_segment(reader->lane, room);
    if (!segment_ends_prompt(&segment, lane_sample(reader->lane)))
        return segment;
    const Sequence *first = reader->waiting.head->data;
    if (reader->sheet)
        segment.scoring = sheet_first_tokens(reader->sheet);
    else if (first->scorer)
        scorer_end_prompt(first->scorer, &segment);
    return segment;
}

// A GPU has only queued what the policies did after the step.
static void charge_policies(Engine *engine, const GArray *sources) {
    g_autoptr(GPtrArray) busy = g_ptr_array_new();
    for (guint i = 0; i < sources->len; i++) {
        Sequence *sequence = g_array_index(sources, Source, i).sequence;
        if (sequence && sequence->run.policy->after_step)
            g_ptr_array_add(busy, sequence);
    }
    int64_t start = g_get_monotonic_time();
    engine->store->device->ops->finish(engine->store->device);
    double seconds = seconds_since(start);
    for (guint i = 0; i < busy->len; i++)
        ((Sequence *)busy->pdata[i])->result.own_seconds += seconds / busy->len;
}

static void run_step(Engine *engine) {
    g_autoptr(GArray) segments = g_array_new(false, false, sizeof(Segment));
    g_autoptr(GArray) sources = g_array_new(false, false, sizeof(Source));
    Step step = {segments, sources, engine->chunk, 0};
    if (!engine->decoding_held)
        add_sequences(engine, &step, true);
    add_sequences(engine, &step, false);
    for (GList *item = engine->readers.head; item; item = item->next) {
        Reader *reader = item->data;
        if (lane_unread(reader->lane))
            step_add(&step, reader_segment(reader, step.room), (Source){.reader = reader});
    }
    engine->report->rows = step.rows;
    if (!step.rows)
        return;
    int64_t start = g_get_monotonic_time();
    model_step(engine->model, &g_array_index(segments, Segment, 0), (int)segments->len);
    if (store_failed(engine->store))
        return;
    double row_seconds = seconds_since(start) / step.rows;
    for (guint i = 0; i < segments->len; i++) {
        const Segment *segment = &g_array_index(segments, Segment, i);
        take_outcome(engine, segment, g_array_index(sources, Source, i), row_seconds * segment->count);
    }
    charge_policies(engine, sources);
}

static bool check_device(Engine *engine, GError **error) {
    if (!store_failed(engine->store))
        return true;
    const char *failure = device_fault(engine->store->group, engine->store->device);
    if (failure)
        run_failure(error, "%s%s", failure,
                    strstr(failure, "of memory") ? "; try a lower --batch or --cache-memory" : "");
    return group_agree(engine->store->group, error);
}

bool engine_step(Engine *engine, StepReport *report, GError **error) {
    engine->report = report;
    admit_work(engine);
    if (!check_device(engine, error))
        return false;
    run_step(engine);
    if (!check_device(engine, error))
        return false;
    while (engine->finished.length) {
        Sequence *sequence = g_queue_pop_head(&engine->finished);
        if (!sequence->unasked)
            report->on_result(report->context, sequence_result(sequence));
        free_sequence(sequence);
    }
    return true;
}
