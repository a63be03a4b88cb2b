// Normalizers and pre-tokenizers. Both come down to a list of steps that rewrite a piece of text or split it.
#pragma once

#include "jobs/text/tokenizer/normal_form.h"
#include "jobs/text/tokenizer/pattern.h"

enum { PIPELINE_MAX_STEPS = 32 };

typedef enum { STEP_PREPEND, STEP_REPLACE, STEP_NORMALIZE, STEP_SPELL_BYTES, STEP_SPLIT } TextStepKind;

// What becomes of the text that a split's pattern matches.
typedef enum {
    SPLIT_REMOVED,
    SPLIT_ISOLATED,
    SPLIT_MERGED_WITH_PREVIOUS,
    SPLIT_MERGED_WITH_NEXT,
    SPLIT_CONTIGUOUS
} SplitBehavior;

typedef struct {
    TextStepKind kind;
    TextPattern *pattern; // to replace, or to split at
    TextSpan text;        // to prepend, or to replace with
    bool unless_present;  // prepend only to a piece that does not start so already
    bool first_only;      // prepend only to the piece that starts the whole input
    NormalForm form;
    SplitBehavior behavior;
    bool invert;
} TextStep;

typedef struct {
    int count;
    TextStep steps[PIPELINE_MAX_STEPS];
    GStringChunk *texts;
    double growth; // the most that it, and any pipeline before it, can multiply a text's length by
} TextPipeline;

// Each fills a zeroed pipeline from the whole tokenizer.json. Steps that could swell a text are refused.
bool pipeline_read_normalizer(TextPipeline *pipeline, const Json *file, GError **error);
bool pipeline_read_pre_tokenizer(TextPipeline *pipeline, const TextPipeline *normalizer, const Json *file,
                                 GError **error);
void pipeline_clear(TextPipeline *pipeline);

// Receives each piece that is not empty. `first` says that the piece starts the whole input.
typedef void (*PieceSink)(void *context, TextSpan piece, bool first);

// One thread's use of a pipeline. Leave `buffers` zeroed.
typedef struct {
    const TextPipeline *pipeline;
    PatternSearch *search;
    PieceSink sink;
    void *context;
    GString *buffers[PIPELINE_MAX_STEPS];
} PipelineRun;

void pipeline_feed(PipelineRun *run, TextSpan text, bool first);
void pipeline_run_clear(PipelineRun *run);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PipelineRun, pipeline_run_clear)
