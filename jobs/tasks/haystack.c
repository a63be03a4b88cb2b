#include "jobs/tasks/haystack.h"

#include "jobs/text/model_text.h"

#include <stdlib.h>

enum { USUAL_BYTES_PER_TOKEN = 6, SPARE_TOKENS = 64 };
enum { TOKEN_STEPS = 4, MAX_TOKEN_STEPS = 64, NEAR_TOKENS = 8, BYTE_STEPS = 64 };

#define BLANK_LINE "\n\n"
#define PADDING " . . . . . . . . . . . . . . . ."

struct Haystack {
    const Prompter *prompter;
    Filler filler;
    GString *text;
    size_t token_count;
    size_t *ends; // ends[n]: the whole characters that the first n tokens cover, in bytes
    int longest;
};

static size_t spelt_length(const ModelText *text, int32_t id) {
    const uint32_t *offsets = model_text_token_bytes(text).offsets;
    if (offsets[id + 1] > offsets[id])
        return offsets[id + 1] - offsets[id];
    g_autoptr(GString) special = model_text_decode(text, &id, 1, true);
    return special->len;
}

// A guide only: a tokenizer that normalises its input makes these drift.
static size_t *find_token_ends(const ModelText *text, const GString *filler, const GArray *ids) {
    TokenBytes table = model_text_token_bytes(text);
    int32_t first = g_array_index(ids, int32_t, 0);
    size_t added =
        table.offsets[first + 1] > table.offsets[first] && table.bytes[table.offsets[first]] == ' ';
    size_t *ends = g_new0(size_t, ids->len + 1), end = 0;
    for (size_t n = 0; n < ids->len; n++) {
        end += spelt_length(text, g_array_index(ids, int32_t, n));
        ends[n + 1] = filler_char_start(filler, MIN(end - added, filler->len));
    }
    return ends;
}

Haystack *haystack_new(const Prompter *prompter, Filler filler, int longest, GError **error) {
    const ModelText *model = prompter_text(prompter);
    size_t tokens = (size_t)longest + SPARE_TOKENS;
    for (size_t bytes = tokens * USUAL_BYTES_PER_TOKEN;; bytes *= 2) {
        g_autoptr(GString) text = filler.write(&filler, bytes, error);
        g_autoptr(GArray) ids = text ? model_text_encode(model, text->str, text->len, false, error) : NULL;
        if (!ids)
            return NULL;
        if (ids->len < tokens)
            continue;
        size_t *ends = find_token_ends(model, text, ids);
        Haystack haystack = {prompter, filler, g_steal_pointer(&text), ids->len, ends, longest};
        return g_memdup2(&haystack, sizeof haystack);
    }
}

void haystack_free(Haystack *haystack) {
    g_string_free(haystack->text, TRUE);
    g_free(haystack->ends);
    g_free(haystack);
}

// The search for the amount of filler that gives `length` tokens.
typedef struct {
    const Haystack *haystack;
    const HaystackPrompt *prompt;
    int length;
    Protocol protocol;
    Sample *sample; // holds the last attempt
    GError *error;
} Search;

static void append_context(GString *message, const Search *search, size_t bytes) {
    const GString *filler = search->haystack->text;
    size_t done = 0;
    for (size_t i = 0; i < search->prompt->needle_count; i++) {
        const Needle *needle = &search->prompt->needles[i];
        size_t gap = MAX(done, search->haystack->filler.gap(filler, (size_t)(needle->depth * (double)bytes)));
        g_string_append_len(message, filler->str + done, (gssize)(gap - done));
        g_string_append_c(g_string_append(message, needle->text), ' ');
        done = gap;
    }
    g_string_append_len(message, filler->str + done, (gssize)(bytes - done));
    if (done == bytes)
        g_string_truncate(message, message->len - 1);
}

// True when the search is over, by an exact length or by an error.
static bool attempt(Search *search, size_t bytes, size_t padding) {
    const HaystackPrompt *prompt = search->prompt;
    const Prompter *prompter = search->haystack->prompter;
    g_autoptr(GString) message = g_string_new(prompt->instruction);
    g_string_append(message, message->len ? BLANK_LINE : "");
    append_context(message, search, bytes);
    g_string_append_len(message, PADDING, (gssize)padding);
    bool apart = *prompt->answer_start && !prompter_uses_chat(prompter);
    g_autofree char *answer_start = g_strconcat(apart ? BLANK_LINE : "", prompt->answer_start, NULL);
    PromptText whole = {message, message->len, answer_start};
    g_string_append(g_string_append(message, BLANK_LINE), prompt->question);
    return !prompter_encode(prompter, &whole, search->protocol, search->sample, &search->error) ||
           search->sample->token_count == search->length;
}

// A token of filler is nearly always a token of the prompt, so the second step usually lands.
static bool search_tokens(Search *search, int64_t *tokens) {
    for (int step = 0; step < MAX_TOKEN_STEPS; step++) {
        if (attempt(search, search->haystack->ends[*tokens], 0))
            return true;
        int missing = search->length - search->sample->token_count;
        if (step == 0 && missing < 0)
            return !bad_input(&search->error,
                              "a length of %d is too short: with no filler the prompt has %d tokens",
                              search->length, search->sample->token_count);
        *tokens = CLAMP(*tokens + missing, 0, (int64_t)search->haystack->token_count);
        if (step + 1 >= TOKEN_STEPS && abs(missing) <= NEAR_TOKENS)
            break;
    }
    return false;
}

// Tokens merged across a seam and the count skipped `length`: try the cuts nearby, nearest first.
static bool search_bytes(Search *search, size_t around) {
    const GString *filler = search->haystack->text;
    for (int step = 1; step <= BYTE_STEPS; step++) {
        int64_t bytes = (int64_t)around + (step % 2 ? (step + 1) / 2 : -step / 2);
        if (bytes < 0 || bytes > (int64_t)filler->len)
            continue;
        if (filler->str[bytes] & 0x80)
            return false;
        if (attempt(search, (size_t)bytes, 0))
            return true;
    }
    return false;
}

// Where a character takes several tokens, no cut may give the length. Dots make up the difference.
static bool search_padding(Search *search, int64_t around) {
    for (int64_t tokens = around; tokens >= MAX(0, around - NEAR_TOKENS); tokens--)
        for (size_t padding = 0; padding < sizeof PADDING; padding++) {
            if (attempt(search, search->haystack->ends[tokens], padding))
                return true;
            if (search->sample->token_count > search->length)
                break;
        }
    return false;
}

int haystack_longest(const Haystack *haystack) {
    return haystack->longest;
}

void haystack_digest(const Haystack *haystack, Digest *digest) {
    digest_bytes(digest, haystack->text->str, haystack->text->len);
}

bool haystack_encode(const Haystack *haystack, const HaystackPrompt *prompt, int length, Protocol protocol,
                     Sample *sample, GError **error) {
    Search search = {haystack, prompt, length, protocol, sample, NULL};
    int64_t tokens = 0;
    if (!search_tokens(&search, &tokens) && !search_bytes(&search, haystack->ends[tokens]) &&
        !search_padding(&search, tokens))
        return bad_input(error, "this tokenizer gives no prompt of exactly %d tokens; try another length",
                         length);
    if (search.error)
        g_propagate_error(error, search.error);
    return !search.error;
}
