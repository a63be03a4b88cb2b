// Changes to bytes seldom leave JSON valid, so most mutations of a JSON input change one value of its tree.
#include "tests/fuzz/target.h"

#include <stdlib.h>

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed);

enum { MAX_STRING_BYTES = 256 };

static const char awkward[] = "[null, true, false, 0, 1, -1, 2, 3, 7, 8, 255, 256, 1024, 65536, 1048576, "
                              "1073741823, 2147483647, 2147483648,"
                              " 4294967296, 9223372036854775807, -9223372036854775808, 0.5, 1e-300, 1e300, "
                              "NaN, \"\", \" \", \"\\u0000\","
                              " \"..\", \"/\", \"\\u2581\", [], {}, [0], [[]], [null, null], [\"\", \"\"]]";

// A member of a mapping, or with no key an item of a list.
typedef struct {
    Json *parent, *value;
    const char *key;
} Slot;

static void list_slots(Json *parent, GArray *slots) {
    for (JsonMember member = json_first(parent); member.key; member = json_next(member)) {
        g_array_append_vals(slots, &(Slot){parent, member.value, member.key}, 1);
        list_slots(member.value, slots);
    }
    for (size_t i = 0; json_kind(parent) == JSON_ARRAY && i < json_length(parent); i++) {
        g_array_append_vals(slots, &(Slot){parent, json_at(parent, i), NULL}, 1);
        list_slots(json_at(parent, i), slots);
    }
}

static Json *copy_of(const Json *value) {
    g_autofree char *text = json_format(value), *wrapped = g_strconcat("[", text, "]", NULL);
    g_autoptr(Json) list = fuzz_json(span_of(wrapped));
    return json_ref(json_at(list, 0));
}

static Json *changed_string(const Json *string) {
    uint8_t bytes[MAX_STRING_BYTES];
    size_t length = MIN(json_length(string), sizeof bytes);
    memcpy(bytes, json_string(string), length);
    return json_new_string_len((const char *)bytes, LLVMFuzzerMutate(bytes, length, sizeof bytes));
}

static Json *new_value(const Json *old, const Json *other, unsigned *seed) {
    int way = rand_r(seed) % 3;
    if (way == 0)
        return copy_of(other);
    if (way == 1 && json_string(old))
        return changed_string(old);
    if (way == 1 && json_kind(old) == JSON_INT)
        return json_new_int(json_int(old, 0) ^ (1 << rand_r(seed) % 8));
    g_autoptr(Json) values = fuzz_json(span_of(awkward));
    return json_ref(json_at(values, rand_r(seed) % json_length(values)));
}

// A list's item is changed by writing the list again, through its own slot.
static void change_list(Slot list, unsigned *seed, const Json *other) {
    Json *changed = json_new_array();
    size_t length = json_length(list.value), at = rand_r(seed) % (length + 1);
    for (size_t i = 0; i <= length; i++) {
        if (i == at && rand_r(seed) % 4)
            json_append(changed, new_value(json_at(list.value, i), other, seed));
        else if (i != at && i < length)
            json_append(changed, json_ref(json_at(list.value, i)));
    }
    json_set(list.parent, list.key, changed);
}

static char *changed_tree(Json *root, unsigned seed) {
    g_autoptr(GArray) slots = g_array_new(FALSE, FALSE, sizeof(Slot));
    list_slots(root, slots);
    if (!slots->len)
        return NULL;
    Slot slot = g_array_index(slots, Slot, rand_r(&seed) % slots->len);
    Slot other = g_array_index(slots, Slot, rand_r(&seed) % slots->len);
    if (!slot.key)
        json_append(slot.parent, new_value(slot.value, slot.value, &seed));
    else if (other.key && rand_r(&seed) % 4 == 0)
        json_set(slot.parent, other.key, copy_of(other.value));
    else if (json_kind(slot.value) == JSON_ARRAY && rand_r(&seed) % 4)
        change_list(slot, &seed, other.value);
    else
        json_set(slot.parent, slot.key, new_value(slot.value, other.value, &seed));
    return json_format(root);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed) {
    g_autoptr(Json) root = seed % 4 ? fuzz_json((TextSpan){(const char *)data, size}) : NULL;
    g_autofree char *text = root ? changed_tree(root, seed) : NULL;
    TextSpan changed = span_of(text ? text : "");
    if (!changed.length || changed.length > most)
        return LLVMFuzzerMutate(data, size, most);
    memcpy(data, changed.data, changed.length);
    return changed.length;
}
