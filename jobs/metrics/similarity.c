#include "jobs/metrics/similarity.h"

#include <math.h>

// In a reference this long, a character that makes up over a hundredth can only extend a match.
enum { POPULAR_FROM = 200 };

typedef struct {
    size_t tick, length; // the match that ends here, if `tick` is that of the output's previous character
} Run;

// Places in the reference are counted from 1, so that 0 ends a chain.
typedef struct {
    const gunichar *output, *reference;
    uint32_t *last_places;    // by character of the output
    uint32_t *earlier_places; // by place
    Run *runs;                // by place
    size_t tick;
} Matcher;

typedef struct {
    size_t output_start, output_end, reference_start, reference_end;
    size_t bound; // no match here is longer: this spares repetitive text most of its scans
} Region;

typedef struct {
    size_t output, reference, length;
} Match;

static gunichar *decode(TextSpan text, size_t *count) {
    gunichar *characters = g_new(gunichar, text.length);
    *count = 0;
    for (size_t at = 0; at < text.length; at += span_char_length(text, at))
        characters[(*count)++] = g_utf8_get_char(text.data + at);
    return characters;
}

static void chain_places(const Matcher *matcher, size_t output_length, size_t reference_length) {
    g_autoptr(GHashTable) last = g_hash_table_new(NULL, NULL);
    g_autofree uint32_t *counts = g_new0(uint32_t, reference_length + 1);
    for (size_t place = 1; place <= reference_length; place++) {
        gpointer character = GUINT_TO_POINTER(matcher->reference[place - 1]);
        matcher->earlier_places[place] = GPOINTER_TO_UINT(g_hash_table_lookup(last, character));
        counts[place] = counts[matcher->earlier_places[place]] + 1;
        g_hash_table_insert(last, character, GUINT_TO_POINTER(place));
    }
    for (size_t i = 0; i < output_length; i++) {
        uint32_t place = GPOINTER_TO_UINT(g_hash_table_lookup(last, GUINT_TO_POINTER(matcher->output[i])));
        bool popular = reference_length >= POPULAR_FROM && counts[place] > reference_length / 100 + 1;
        matcher->last_places[i] = popular ? 0 : place;
    }
}

// Of equally long matches: the earliest in the output, and then the earliest in the reference.
static Match longest_match(Matcher *matcher, Region region) {
    Match best = {region.output_start, region.reference_start, 0};
    matcher->tick++;
    for (size_t end = region.output_start + 1; end <= region.output_end && best.length < region.bound;
         end++) {
        size_t before = matcher->tick++;
        for (size_t place = matcher->last_places[end - 1]; place > region.reference_start;
             place = matcher->earlier_places[place]) {
            if (place > region.reference_end)
                continue;
            size_t length = matcher->runs[place - 1].tick == before ? matcher->runs[place - 1].length + 1 : 1;
            matcher->runs[place] = (Run){matcher->tick, length};
            if (length > best.length || (length == best.length && end - length == best.output))
                best = (Match){end - length, place - length, length};
        }
    }
    return best;
}

static Match extended(const Matcher *matcher, Region region, Match match) {
    while (match.output > region.output_start && match.reference > region.reference_start &&
           matcher->output[match.output - 1] == matcher->reference[match.reference - 1])
        match = (Match){match.output - 1, match.reference - 1, match.length + 1};
    while (match.output + match.length < region.output_end &&
           match.reference + match.length < region.reference_end &&
           matcher->output[match.output + match.length] == matcher->reference[match.reference + match.length])
        match.length++;
    return match;
}

// Takes the longest match, and then does the same on each side of it.
static size_t count_matched(Matcher *matcher, Region whole) {
    g_autoptr(GArray) pending = g_array_new(FALSE, FALSE, sizeof(Region));
    g_array_append_val(pending, whole);
    size_t matched = 0;
    for (size_t i = 0; i < pending->len; i++) {
        Region region = g_array_index(pending, Region, i);
        region.bound = MIN(region.bound, region.reference_end - region.reference_start);
        Match core = longest_match(matcher, region), match = extended(matcher, region, core);
        if (!match.length)
            continue;
        matched += match.length;
        Region sides[] = {
            {region.output_start, match.output, region.reference_start, match.reference, core.length},
            {match.output + match.length, region.output_end, match.reference + match.length,
             region.reference_end, core.length}};
        g_array_append_vals(pending, sides, 2);
    }
    return matched;
}

static int percent(size_t matched, size_t total) {
    return (int)nearbyint(100 * (2.0 * (double)matched / (double)total));
}

int similarity_percent(TextSpan output, TextSpan reference) {
    if (span_equal(output, reference))
        return 100;
    size_t said = 0, wanted = 0;
    g_autofree gunichar *output_characters = decode(output, &said);
    g_autofree gunichar *reference_characters = decode(reference, &wanted);
    if (!percent(MIN(said, wanted), said + wanted))
        return 0;
    g_autofree uint32_t *last_places = g_new(uint32_t, said), *earlier_places = g_new(uint32_t, wanted + 1);
    g_autofree Run *runs = g_new0(Run, wanted + 1);
    Matcher matcher = {output_characters, reference_characters, last_places, earlier_places, runs, 0};
    chain_places(&matcher, said, wanted);
    return percent(count_matched(&matcher, (Region){0, said, 0, wanted, wanted}), said + wanted);
}
