#include "jobs/tasks/perplexity/windows.h"

#include "jobs/data/location.h"
#include "jobs/data/row.h"
#include "jobs/data/rows.h"
#include "jobs/text/newlines.h"
#include "jobs/text/span.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

struct Windows {
    const Cutting *cutting;
    const ModelText *text;
    bool one_text; // the file is a single document
    GArray *list;
    FILE *tokens;
    uint64_t token_count;
    size_t documents, chunks, too_short;
    double unplaced_words; // of empty documents
};

// As many as Python's re.split makes at white space, which counts an empty piece at either end.
static size_t count_pieces(const char *text, size_t length) {
    size_t pieces = 1;
    bool in_space = false;
    for (const char *c = text; c < text + length; c = g_utf8_next_char(c)) {
        bool space = is_python_space(g_utf8_get_char(c));
        pieces += space && !in_space;
        in_space = space;
    }
    return pieces;
}

static bool is_full(const Windows *windows) {
    const Cutting *cutting = windows->cutting;
    size_t taken = windows->one_text ? windows->list->len : windows->documents;
    return (cutting->limit && taken >= (size_t)cutting->limit) ||
           (cutting->method == METHOD_EXLLAMA && windows->chunks >= (size_t)cutting->chunks);
}

// A word counts where it starts. Returns whether the token ends inside one.
static bool count_token(const ModelText *text, int32_t id, bool in_word, Window *window) {
    TokenBytes table = model_text_token_bytes(text);
    TextSpan bytes = {table.bytes + table.offsets[id], table.offsets[id + 1] - table.offsets[id]};
    g_autoptr(GString) special = bytes.length ? NULL : model_text_decode(text, &id, 1, true);
    bytes = special ? span_of_buffer(special) : bytes;
    window->bytes += (double)bytes.length;
    for (size_t i = 0; i < bytes.length; i++) {
        window->words += !in_word && !g_ascii_isspace(bytes.data[i]);
        in_word = !g_ascii_isspace(bytes.data[i]);
    }
    return in_word;
}

// The window holds the document's tokens from `first` up to `end`, and scores those from `scored` on.
static void add_window(Windows *windows, const GArray *ids, size_t number, size_t first, size_t scored,
                       size_t end) {
    scored = MAX(scored, first + windows->cutting->context);
    windows->chunks++;
    if (scored >= end) {
        windows->too_short += windows->cutting->context > 0;
        return;
    }
    Window window = {windows->documents, number, windows->token_count + first, (int)(scored - first),
                     .scored = (int)(end - scored)};
    bool after_prefix = scored == 1 && windows->cutting->method == METHOD_ROLLING;
    bool in_word = !after_prefix &&
                   count_token(windows->text, g_array_index(ids, int32_t, scored - 1), false, &(Window){0});
    for (size_t i = scored; i < end; i++)
        in_word = count_token(windows->text, g_array_index(ids, int32_t, i), in_word, &window);
    g_array_append_val(windows->list, window);
}

// lm-eval counts a document's words and bytes in its text, so its last window makes up any difference.
static void match_document(Windows *windows, guint first_window, const GString *document) {
    double words = (double)count_pieces(document->str, document->len), bytes = (double)document->len;
    if (first_window == windows->list->len) {
        windows->unplaced_words += words;
        return;
    }
    Window *last = &g_array_index(windows->list, Window, windows->list->len - 1);
    for (const Window *window = &g_array_index(windows->list, Window, first_window); window < last; window++)
        words -= window->words, bytes -= window->bytes;
    last->words = words, last->bytes = bytes;
}

// Every token after the prefix is scored once, and a short last window reaches back for a full context,
// unless a policy is to compress its start.
static void cut_rolling(Windows *windows, const GString *document, const GArray *ids) {
    size_t size = windows->cutting->window, scored = 1;
    guint first_window = windows->list->len;
    for (; scored < ids->len && !is_full(windows); scored += size) {
        size_t end = MIN(ids->len, scored + size);
        add_window(windows, ids, (scored - 1) / size,
                   windows->cutting->context ? scored - 1 : end - MIN(end, size + 1), scored, end);
    }
    if (scored >= ids->len && !windows->cutting->context)
        match_document(windows, first_window, document);
}

// A row gives one chunk, and a text file as many as it has.
static void cut_exllama(Windows *windows, const GArray *ids) {
    const Cutting *cutting = windows->cutting;
    size_t length = MIN(cutting->window, cutting->truncate);
    size_t stride =
        cutting->window - (cutting->overlap >= cutting->window ? cutting->window - 2 : cutting->overlap);
    for (size_t first = 0; first < ids->len && !is_full(windows) && (windows->one_text || !first);
         first += stride)
        add_window(windows, ids, first / stride, first, first + 1, MIN(ids->len, first + length));
}

static bool cannot_spool(GError **error) {
    return run_failure(error, "cannot keep the tokens in a temporary file: %s", g_strerror(errno));
}

static bool add_document(Windows *windows, const GString *document, GError **error) {
    const Cutting *cutting = windows->cutting;
    bool rolling = cutting->method == METHOD_ROLLING;
    if (!rolling && !windows->one_text &&
        g_utf8_strlen(document->str, (gssize)document->len) <= cutting->min_length)
        return true;
    g_autoptr(GArray) ids = model_text_encode(windows->text, document->str, document->len, false, error);
    if (!ids)
        return false;
    if (rolling) {
        int32_t bos = model_text_bos_id(windows->text),
                prefix = bos < 0 ? model_text_eos_id(windows->text) : bos;
        if (prefix < 0)
            return bad_input(error, "the tokenizer names no bos_token or eos_token to put before a document; "
                                    "'method: exllama' needs none");
        g_array_prepend_val(ids, prefix);
        cut_rolling(windows, document, ids);
    } else {
        cut_exllama(windows, ids);
    }
    windows->token_count += ids->len;
    return !ids->len || fwrite(ids->data, sizeof(int32_t), ids->len, windows->tokens) == ids->len ||
           cannot_spool(error);
}

static bool add_rows(Windows *windows, GError **error) {
    g_autoptr(Rows) rows = rows_open(windows->cutting->data, NULL, error);
    g_autoptr(GString) document = g_string_new(NULL);
    for (; rows && !is_full(windows); windows->documents++) {
        RowPlace place;
        g_autoptr(Json) row = NULL;
        if (!rows_next(rows, &row, &place, error))
            return false;
        if (!row)
            break;
        g_string_truncate(document, 0);
        if (!row_append_text(row, windows->cutting->field, document, error) ||
            !add_document(windows, document, error)) {
            g_prefix_error(error, "%s:%zu: ", rows_name(rows), place.line);
            return false;
        }
    }
    return rows != NULL;
}

static bool add_text_file(Windows *windows, GError **error) {
    g_autoptr(GString) document = location_read_text(windows->cutting->data, error);
    if (document)
        unify_newlines(document);
    return document && add_document(windows, document, error);
}

static bool cut_all(Windows *windows, GError **error) {
    const Cutting *cutting = windows->cutting;
    if (!windows->tokens)
        return cannot_spool(error);
    if (!(windows->one_text ? add_text_file : add_rows)(windows, error))
        return false;
    if (windows->too_short && !windows->list->len)
        return bad_input(error,
                         "%s: no text is longer than the 'context' of %d tokens, so nothing is left to score",
                         cutting->data, cutting->context);
    if (!windows->list->len)
        return bad_input(error, "%s has no text that is long enough to score", cutting->data);
    g_array_index(windows->list, Window, 0).words += windows->unplaced_words;
    return fflush(windows->tokens) == 0 || cannot_spool(error);
}

Windows *windows_cut(const Cutting *cutting, const ModelText *text, GError **error) {
    Windows *windows = g_new(Windows, 1);
    *windows = (Windows){cutting, text,
                         g_regex_match_simple("[.](txt|text|raw|tokens|md)([.](gz|zst|zip))?([?#]|$)",
                                              cutting->data, G_REGEX_CASELESS, 0),
                         g_array_new(false, false, sizeof(Window)), .tokens = tmpfile()};
    if (!cut_all(windows, error))
        g_clear_pointer(&windows, windows_free);
    return windows;
}

void windows_free(Windows *windows) {
    g_clear_pointer(&windows->tokens, fclose);
    g_array_unref(windows->list);
    g_free(windows);
}

size_t windows_count(const Windows *windows) {
    return windows->list->len;
}

const Window *windows_at(const Windows *windows, size_t index) {
    return &g_array_index(windows->list, Window, index);
}

size_t windows_too_short(const Windows *windows) {
    return windows->too_short;
}

int32_t *windows_tokens(const Windows *windows, uint64_t first, int count, GError **error) {
    g_autofree int32_t *tokens = g_new(int32_t, count);
    size_t bytes = count * sizeof *tokens;
    bool whole =
        pread(fileno(windows->tokens), tokens, bytes, (off_t)(first * sizeof *tokens)) == (ssize_t)bytes;
    return whole || cannot_spool(error) ? g_steal_pointer(&tokens) : NULL;
}
