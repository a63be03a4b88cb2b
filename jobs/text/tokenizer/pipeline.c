// Runs a pipeline depth first, so that a piece reaches the sink while it is still in the processor's cache.
#include "jobs/text/tokenizer/pipeline.h"

#include "jobs/text/tokenizer/byte_level.h"

static void run_step(PipelineRun *run, int index, TextSpan piece, bool first);

static bool joins(SplitBehavior behavior, bool previous_matched, bool matched) {
    switch (behavior) {
    case SPLIT_MERGED_WITH_PREVIOUS:
        return matched && !previous_matched;
    case SPLIT_MERGED_WITH_NEXT:
        return previous_matched && !matched;
    case SPLIT_CONTIGUOUS:
        return matched == previous_matched;
    default:
        return false;
    }
}

// Walks the text's matches and the gaps between them. `held` is the piece that the next one may join.
static void split(PipelineRun *run, int index, TextSpan text, bool first) {
    const TextStep *step = &run->pipeline->steps[index];
    PatternMatch held = {0, 0}, match = {0, 0};
    bool previous_matched = false;
    for (size_t start = 0; start < text.length; start = held.end) {
        if (start == match.end)
            match = text_pattern_find(step->pattern, run->search, text, start);
        bool in_match = start == match.start, matched = in_match != step->invert;
        if (!joins(step->behavior, previous_matched, matched)) {
            run_step(run, index + 1, span_cut(text, held.start, held.end), first && held.start == 0);
            held.start = start;
        }
        held.end = in_match ? match.end : match.start;
        if (matched && step->behavior == SPLIT_REMOVED)
            held.start = held.end;
        previous_matched = matched;
    }
    run_step(run, index + 1, span_cut(text, held.start, held.end), first && held.start == 0);
}

static void rewrite(const TextStep *step, PatternSearch *search, TextSpan piece, bool first,
                    GString *output) {
    if (step->kind == STEP_SPELL_BYTES) {
        byte_level_spell(piece, output);
    } else if (step->kind == STEP_REPLACE) {
        text_pattern_replace(step->pattern, search, piece, step->text, output);
    } else if (step->kind == STEP_NORMALIZE) {
        normal_form_append(step->form, piece, output);
    } else {
        if ((first || !step->first_only) && !(step->unless_present && span_starts_with(piece, step->text)))
            span_append(output, step->text);
        span_append(output, piece);
    }
}

static void run_step(PipelineRun *run, int index, TextSpan piece, bool first) {
    if (!piece.length)
        return;
    if (index == run->pipeline->count) {
        run->sink(run->context, piece, first);
    } else if (run->pipeline->steps[index].kind == STEP_SPLIT) {
        split(run, index, piece, first);
    } else {
        if (!run->buffers[index])
            run->buffers[index] = g_string_new(NULL);
        GString *output = g_string_truncate(run->buffers[index], 0);
        rewrite(&run->pipeline->steps[index], run->search, piece, first, output);
        run_step(run, index + 1, span_of_buffer(output), first);
    }
}

void pipeline_feed(PipelineRun *run, TextSpan text, bool first) {
    run_step(run, 0, text, first);
}

void pipeline_run_clear(PipelineRun *run) {
    for (int i = 0; i < PIPELINE_MAX_STEPS; i++)
        if (run->buffers[i])
            g_string_free(run->buffers[i], TRUE);
}
