#include "jobs/tasks/passkey/background.h"

#include "jobs/data/location.h"
#include "jobs/text/newlines.h"
#include "jobs/text/span.h"

typedef struct {
    GString *text;
    size_t words;
} Piece;

struct Background {
    GArray *pieces;
    size_t words;
};

// Counts up to `most` words, and moves `text` past them.
static size_t skip_words(TextSpan *text, size_t most) {
    size_t words = 0;
    for (; words < most; words++) {
        TextSpan rest = span_trim_start(*text, is_python_space);
        if (!rest.length)
            break;
        while (rest.length && !is_python_space(g_utf8_get_char(rest.data)))
            rest = span_from(rest, span_char_length(rest, 0));
        *text = rest;
    }
    return words;
}

static bool add_file(Background *background, const char *location, size_t most_words, GError **error) {
    Piece piece = {location_read_text(location, error), 0};
    if (!piece.text)
        return false;
    unify_newlines(piece.text);
    TextSpan text = span_of_buffer(piece.text);
    piece.words = skip_words(&text, most_words);
    // Every prompt copies whole files, so one that is longer than any prompt loses the rest.
    if (piece.words == most_words)
        g_string_truncate(piece.text, piece.text->len - text.length);
    background->words += piece.words;
    g_array_append_val(background->pieces, piece);
    return true;
}

static bool add_folder(Background *background, const char *folder, size_t most_words, GError **error) {
    g_auto(GStrv) names = location_members(folder, error);
    if (!names)
        return false;
    for (char **name = names; *name && background->words < most_words; name++) {
        g_autofree char *path = g_build_filename(folder, *name, NULL);
        if (**name != '.' && !strchr(*name, '/') && !add_file(background, path, most_words, error))
            return false;
    }
    return true;
}

Background *background_load(const char *location, size_t most_words, GError **error) {
    Background *background = g_new0(Background, 1);
    background->pieces = g_array_new(FALSE, FALSE, sizeof(Piece));
    bool loaded = g_file_test(location, G_FILE_TEST_IS_DIR)
                      ? add_folder(background, location, most_words, error)
                      : add_file(background, location, most_words, error);
    if (loaded && (background->words || bad_input(error, "%s holds no words", location)))
        return background;
    g_prefix_error(error, "the filler ('data' or --data takes a text file, or a folder of them): ");
    background_free(background);
    return NULL;
}

void background_free(Background *background) {
    for (guint i = 0; i < background->pieces->len; i++)
        g_string_free(g_array_index(background->pieces, Piece, i).text, TRUE);
    g_array_unref(background->pieces);
    g_free(background);
}

void background_digest(const Background *background, Digest *digest) {
    for (guint i = 0; i < background->pieces->len; i++) {
        const GString *text = g_array_index(background->pieces, Piece, i).text;
        digest_bytes(digest, text->str, text->len);
    }
}

// Nothing goes between files, so two words can join and leave the text a little short, as upstream's is.
static GString *repeat_files(const Background *background, size_t words) {
    GString *text = g_string_new(NULL);
    for (guint i = 0; words > 0; i = (i + 1) % background->pieces->len) {
        Piece piece = g_array_index(background->pieces, Piece, i);
        span_append(text, span_of_buffer(piece.text));
        words -= MIN(words, piece.words);
    }
    return text;
}

static void append_words(GString *text, TextSpan *from, size_t words) {
    TextSpan start = *from;
    skip_words(from, words);
    span_append(text, span_trim_start(span_cut(start, 0, start.length - from->length), is_python_space));
}

void background_append(const Background *background, size_t words, double depth, const char *needle,
                       GString *text) {
    g_autoptr(GString) filler = repeat_files(background, words);
    TextSpan rest = span_of_buffer(filler), counted = rest;
    words = skip_words(&counted, words);
    size_t before = (size_t)((double)words * depth);
    append_words(text, &rest, before);
    g_string_append_printf(text, " %s ", needle);
    append_words(text, &rest, words - before);
    g_string_append_c(text, ' ');
}
