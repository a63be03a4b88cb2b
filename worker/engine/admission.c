#include "worker/engine/admission.h"

#include "common/byte_size.h"
#include "worker/engine/memory.h"

#include <string.h>

static void free_unit(void *unit) {
    order_free(*(Order **)unit);
}

void free_sequence(void *sequence) {
    void *unit = ((Sequence *)sequence)->owner;
    sequence_free(sequence);
    g_rc_box_release_full(unit, free_unit);
}

void free_reader(void *data) {
    Reader *reader = data;
    g_queue_clear_full(&reader->waiting, free_sequence);
    g_clear_pointer(&reader->returning, free_sequence);
    g_clear_pointer(&reader->sheet, sheet_release);
    lane_free(reader->lane);
    g_rc_box_release_full(reader->unit, free_unit);
    g_free(reader);
}

void engine_add(Engine *engine, Order *order) {
    Order **unit = g_rc_box_dup(sizeof(Order *), &order);
    GQueue lanes = G_QUEUE_INIT;
    lanes_add(&lanes, &order->unit, engine->store);
    while (lanes.length) {
        Reader reader = {.lane = g_queue_pop_head(&lanes), .unit = g_rc_box_acquire(unit)};
        g_queue_push_tail(&engine->readers, g_memdup2(&reader, sizeof reader));
    }
    g_rc_box_release_full(unit, free_unit);
}

bool engine_idle(const Engine *engine) {
    return !engine->readers.length && !engine->running.length;
}

// The work that has been admitted.
typedef struct {
    int sequences;   // running or waiting
    int64_t unread;  // prompt tokens
    uint64_t memory; // live and still to come
} Load;

// A sample's sequences start one at a time, so the room for its largest guarantees that they all can.
static uint64_t largest_waiting(const Engine *engine, const GQueue *waiting) {
    uint64_t largest = 0;
    for (GList *item = waiting->head; item; item = item->next)
        largest = MAX(largest, memory_to_come(engine->store, item->data));
    return largest;
}

static Load current_load(const Engine *engine, const Reader *except) {
    Load load = {(int)engine->running.length, 0, memory_live(engine->store)};
    for (GList *item = engine->running.head; item; item = item->next) {
        const Sequence *sequence = item->data;
        load.unread += sequence_unread(sequence);
        load.memory += memory_to_come(engine->store, sequence);
    }
    for (GList *item = engine->readers.head; item; item = item->next) {
        const Reader *reader = item->data;
        if (reader == except || !reader->waiting.length)
            continue;
        load.sequences += (int)reader->waiting.length;
        load.unread += lane_unread(reader->lane) + sequence_unread(reader->waiting.head->data);
        load.memory += lane_unread_bytes(reader->lane) + largest_waiting(engine, &reader->waiting);
    }
    return load;
}

bool has_room_for(const Engine *engine, uint64_t bytes) {
    return current_load(engine, NULL).memory + bytes <= engine->limits.cache_bytes;
}

bool engine_hungry(const Engine *engine) {
    for (GList *item = engine->readers.head; item; item = item->next)
        if (lane_next(((Reader *)item->data)->lane))
            return false;
    Load load = current_load(engine, NULL);
    return load.unread <= engine->chunk && load.sequences < engine->limits.batch;
}

static bool shares_prefill(const Sequence *sequence) {
    return sequence && !sequence->run.policy->info.own_prefill;
}

static const Request *baseline_of(const UnitSample *sample) {
    for (int i = 0; i < sample->request_count; i++)
        if (strcmp(sample->requests[i].policy.name, "full") == 0)
            return &sample->requests[i];
    return NULL;
}

static Sequence *new_sequence(const Engine *engine, Reader *reader, const Request *request, bool leads) {
    Sequence *sequence = sequence_new(engine->setup, lane_next(reader->lane), request);
    sequence->owner = g_rc_box_acquire(reader->unit);
    sequence->scorer = reader->sheet ? scorer_new(reader->sheet, leads) : NULL;
    return sequence;
}

// For a divergence the full cache leads, whether or not its result was asked for.
static GQueue sequences_of(const Engine *engine, Reader *reader, const UnitSample *sample) {
    g_clear_pointer(&reader->sheet, sheet_release);
    if (sample->continuations.count)
        reader->sheet = sheet_new(engine->model, sample);
    const Request *leader = sample->continuations.divergence ? baseline_of(sample) : NULL;
    GQueue sequences = G_QUEUE_INIT;
    for (int i = sample->request_count - 1; i >= 0; i--) {
        if (&sample->requests[i] == leader)
            continue;
        Sequence *sequence = new_sequence(engine, reader, &sample->requests[i], false);
        (shares_prefill(sequence) ? g_queue_push_head : g_queue_push_tail)(&sequences, sequence);
    }
    if (sample->continuations.divergence) {
        Sequence *sequence =
            new_sequence(engine, reader, leader ? leader : &(Request){.policy.name = "full"}, true);
        sequence->unasked = !leader;
        g_queue_push_head(&sequences, sequence);
    }
    return sequences;
}

static void fail_those_too_large(Engine *engine, GQueue *sequences) {
    const Sequence *first = g_queue_peek_head(sequences);
    uint64_t leader = first->sample->continuations.divergence ? memory_alone(engine->store, first) : 0;
    for (guint left = sequences->length; left; left--) {
        Sequence *sequence = g_queue_pop_head(sequences);
        uint64_t need = MAX(leader, memory_alone(engine->store, sequence)),
                 heads = store_all_heads(engine->store);
        if (need > engine->limits.cache_bytes) {
            g_autofree char *needed = format_bytes((double)(need * heads)),
                            *room = format_bytes((double)(engine->limits.cache_bytes * heads));
            sequence_fail(sequence,
                          g_strdup_printf("its cache needs %s, and the group has room for %s: raise "
                                          "--cache-memory, or use --tp over more memory",
                                          needed, room));
        }
        g_queue_push_tail(sequence->finished ? &engine->finished : sequences, sequence);
    }
}

// When nothing else can move, the first in line goes ahead, and prefixes kept for later give up their memory.
static bool admit(Engine *engine, uint64_t memory, bool first_in_line) {
    if (memory <= engine->limits.cache_bytes)
        return true;
    for (GList *item = engine->readers.head; first_in_line && item; item = item->next)
        lane_forget(((Reader *)item->data)->lane);
    return first_in_line;
}

static bool open_sample(Engine *engine, Reader *reader) {
    Load load = current_load(engine, NULL);
    if (load.unread >= engine->chunk || load.sequences >= engine->limits.batch)
        return false;
    const UnitSample *sample = lane_next(reader->lane);
    GQueue sequences = G_QUEUE_INIT;
    if (reader->rereads)
        g_queue_push_tail(&sequences, reader->returning);
    else
        sequences = sequences_of(engine, reader, sample);
    uint64_t memory = load.memory + largest_waiting(engine, &sequences) + lane_next_bytes(reader->lane);
    if (!admit(engine, memory, !load.sequences)) {
        g_queue_clear_full(&sequences, reader->rereads ? NULL : free_sequence);
        return false;
    }
    reader->returning = NULL;
    fail_those_too_large(engine, &sequences);
    lane_open(reader->lane, !shares_prefill(g_queue_peek_head(&sequences)));
    engine->report->prompt_tokens += reader->rereads ? 0 : sample->token_count - lane_unread(reader->lane);
    reader->waiting = sequences;
    reader->seconds = 0;
    return true;
}

bool set_aside(Engine *engine, Sequence *sequence) {
    if (sequence->finished) {
        g_queue_push_tail(&engine->finished, sequence);
        return true;
    }
    if (!sequence_give_up_stale(sequence))
        return false;
    Reader reader = {lane_for(sequence, engine->store), g_rc_box_acquire(sequence->owner), .rereads = true,
                     .returning = sequence};
    g_queue_push_head(&engine->readers, g_memdup2(&reader, sizeof reader));
    return true;
}

static void start_sequence(Engine *engine, Reader *reader) {
    Sequence *sequence = g_queue_pop_head(&reader->waiting);
    int64_t start = g_get_monotonic_time();
    if (shares_prefill(sequence)) {
        lane_start_sequence(reader->lane, sequence, !shares_prefill(g_queue_peek_head(&reader->waiting)));
        sequence->result.prefill_seconds += reader->seconds;
        if (segment_answers(&reader->last))
            sequence_accept(sequence, &reader->last);
        engine->report->generated_tokens += reader->last.chooses;
    } else {
        sequence_start(sequence,
                       cache_new(engine->store, sequence_limit(sequence), lane_rope_stage(reader->lane)),
                       NULL);
    }
    engine->store->device->ops->finish(engine->store->device);
    sequence->result.own_seconds += seconds_since(start);
    if (sequence->finished)
        g_clear_pointer(&sequence->run.cache, cache_free);
    if (!set_aside(engine, sequence))
        g_queue_push_tail(&engine->running, sequence);
}

static void start_sequences(Engine *engine, Reader *reader) {
    while (reader->waiting.length && !lane_unread(reader->lane) &&
           (int)engine->running.length < engine->limits.batch) {
        uint64_t memory = current_load(engine, reader).memory +
                          memory_to_come(engine->store, g_queue_peek_head(&reader->waiting));
        if (!admit(engine, memory, !engine->running.length))
            return;
        start_sequence(engine, reader);
    }
}

void admit_work(Engine *engine) {
    for (GList *item = engine->readers.head; item; item = item->next)
        start_sequences(engine, item->data);
    for (GList *item = engine->readers.head, *next; item; item = next) {
        Reader *reader = item->data;
        next = item->next;
        if (reader->waiting.length)
            continue;
        if (!lane_next(reader->lane)) {
            g_queue_delete_link(&engine->readers, item);
            free_reader(reader);
        } else if (open_sample(engine, reader)) {
            start_sequences(engine, reader);
        } else {
            return;
        }
    }
}
