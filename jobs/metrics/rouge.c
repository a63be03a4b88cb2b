#include "jobs/metrics/rouge.h"

#include "jobs/metrics/words.h"

// The table of common subsequence lengths has a row for each reference word and a column for each output
// word. It is held as one bit a cell, in blocks of 64 columns. No trace reaches past a sentence's last few
// blocks.
enum { BLOCK = 64, KEPT_BLOCKS = 32 };
G_STATIC_ASSERT((KEPT_BLOCKS - 1) * BLOCK > ROUGE_MAX_STEPS);

enum { IN_REFERENCE = 1, IN_OUTPUT = 2, TRACED = 4 };

typedef struct {
    size_t start, end;
} Sentence;

typedef struct {
    const uint32_t *words;   // the reference's, and then the output's
    const GArray *reference; // of Sentence
    size_t rows, max_steps;
    uint8_t *marks;    // by word
    uint64_t *columns; // by word: where the block at hand has it
    uint8_t *carries;  // by row: from the block before
    uint64_t *turns;   // by block and row: the cells at which a trace leaves the row
} Table;

static GArray *split_sentences(TextSpan text, GArray *words) {
    GArray *sentences = g_array_new(FALSE, FALSE, sizeof(Sentence));
    for (size_t start = 0, end = 0; start < text.length; start = end + 1) {
        end = span_find(text, start, span_of("."));
        if (end == start)
            continue;
        Sentence sentence = {.start = words->len};
        words_split(span_cut(text, start, end), words);
        if (words->len == sentence.start)
            words_add(words, span_of(""));
        sentence.end = words->len;
        g_array_append_val(sentences, sentence);
    }
    return sentences;
}

static uint64_t *block_turns(const Table *table, size_t block) {
    return table->turns + block % KEPT_BLOCKS * table->rows;
}

// Hyyrö's recurrence: a bit of `level` is clear where the length grows from one column to the next.
static void fill_block(const Table *table, Sentence reference, size_t block) {
    uint64_t level = UINT64_MAX, *turns = block_turns(table, block);
    for (size_t row = reference.start; row < reference.end; row++) {
        uint64_t equal = table->columns[table->words[row]];
        uint64_t partial = level + (level & equal), sum = partial + (block ? table->carries[row] : 0);
        table->carries[row] = partial < level || sum < partial;
        level = sum | (level & ~equal);
        turns[row] = equal | ~level;
    }
}

static void fill(const Table *table, Sentence output) {
    for (size_t block = 0, start = output.start; start < output.end; block++, start += BLOCK) {
        size_t end = MIN(start + BLOCK, output.end);
        for (size_t at = start; at < end; at++)
            table->columns[table->words[at]] |= (uint64_t)1 << (at - start);
        for (size_t i = 0; i < table->reference->len; i++)
            fill_block(table, g_array_index(table->reference, Sentence, i), block);
        for (size_t at = start; at < end; at++)
            table->columns[table->words[at]] = 0;
    }
}

// Marks the words of one longest common subsequence, from its end. False if that takes too many steps.
static bool trace(const Table *table, Sentence reference, Sentence output) {
    size_t row = reference.end, width = output.end - output.start, steps = 0;
    while (row > reference.start && width && steps <= table->max_steps) {
        size_t last = (width - 1) % BLOCK;
        uint64_t turns = block_turns(table, (width - 1) / BLOCK)[row - 1] << (BLOCK - 1 - last);
        size_t passed = turns ? (size_t)__builtin_clzll(turns) : last + 1;
        width -= passed, steps += passed;
        if (!turns)
            continue;
        uint32_t word = table->words[--row];
        bool equal = word == table->words[output.start + width - 1];
        table->marks[word] |= equal ? TRACED : 0;
        width -= equal, steps++;
    }
    return steps <= table->max_steps;
}

static bool trace_all(const Table *table, const GArray *output) {
    for (size_t i = 0; i < output->len; i++) {
        Sentence sentence = g_array_index(output, Sentence, i);
        fill(table, sentence);
        for (size_t j = 0; j < table->reference->len; j++)
            if (!trace(table, g_array_index(table->reference, Sentence, j), sentence))
                return false;
    }
    return true;
}

static double count_marked(const uint8_t *marks, size_t count, int mark) {
    size_t marked = 0;
    for (size_t i = 0; i < count; i++)
        marked += (marks[i] & mark) != 0;
    return (double)marked;
}

double rouge_l(TextSpan output, TextSpan reference, size_t max_steps) {
    g_autoptr(GArray) words = words_new();
    g_autoptr(GArray) wanted = split_sentences(reference, words);
    size_t rows = words->len, distinct = 0;
    g_autoptr(GArray) said = split_sentences(output, words);
    if (!wanted->len || !said->len)
        return 0;
    g_autofree uint32_t *numbers = words_number(words, &distinct);
    g_autofree uint8_t *marks = g_new0(uint8_t, distinct), *carries = g_new(uint8_t, rows);
    g_autofree uint64_t *columns = g_new0(uint64_t, distinct), *turns = g_new(uint64_t, KEPT_BLOCKS * rows);
    if (!trace_all(&(Table){numbers, wanted, rows, max_steps, marks, columns, carries, turns}, said))
        return 0;
    for (size_t i = 0; i < words->len; i++)
        marks[numbers[i]] |= i < rows ? IN_REFERENCE : IN_OUTPUT;
    double traced = count_marked(marks, distinct, TRACED);
    double recall = traced / count_marked(marks, distinct, IN_REFERENCE);
    double precision = traced / count_marked(marks, distinct, IN_OUTPUT);
    return 2.0 * (precision * recall / (precision + recall + 1e-8));
}
