#include "jobs/text/tokenizer/post_processor.h"

#include "jobs/text/tokenizer/component.h"
#include "jobs/text/tokenizer/vocabulary.h"

enum { MAX_ADDED_IDS = 1024 };

static bool read_special_token(PostProcessor *processor, const Json *component, const Json *piece,
                               GError **error) {
    TextSpan name;
    if (!component_text(piece, "id", &name, error))
        return false;
    const Json *ids = json_get(json_get(json_get(component, "special_tokens"), name.data), "ids");
    if (processor->ids->len + json_length(ids) > MAX_ADDED_IDS)
        return bad_input(error, "a template may add at most %d tokens", MAX_ADDED_IDS);
    bool valid = json_kind(ids) == JSON_ARRAY;
    for (size_t i = 0; valid && i < json_length(ids); i++) {
        int64_t id = json_int(json_at(ids, i), NO_TOKEN);
        valid = id >= 0 && id <= MAX_TOKEN_ID;
        g_array_append_vals(processor->ids, &(int32_t){(int32_t)id}, 1);
    }
    g_autofree char *quoted = span_quote(name);
    return valid || bad_input(error, "\"special_tokens\" gives no valid ids for %s", quoted);
}

static bool read_template(void *target, const Json *component, GError **error) {
    PostProcessor *processor = target;
    if (processor->has_template)
        return bad_input(error, "a second template is not implemented");
    processor->has_template = true;
    const Json *pieces = json_get(component, "single");
    int texts = 0;
    for (size_t i = 0; i < json_length(pieces); i++) {
        const Json *piece = json_at(pieces, i);
        if (json_string_is(json_get(json_get(piece, "Sequence"), "id"), "A")) {
            processor->leading = processor->ids->len;
            texts++;
        } else if (!read_special_token(processor, component, json_get(piece, "SpecialToken"), error)) {
            return false;
        }
    }
    return texts == 1 || bad_input(error, "\"single\" must hold the sequence A once");
}

bool post_processor_read(PostProcessor *processor, const Json *file, GError **error) {
    static const ComponentReader readers[] = {
        {"TemplateProcessing", read_template},
        {"ByteLevel", NULL}, // it trims offsets only
        {NULL, NULL},
    };
    *processor = (PostProcessor){.ids = g_array_sized_new(FALSE, FALSE, sizeof(int32_t), 2)};
    return components_read(&(ComponentFamily){"post_processor", "processors", readers}, file, processor,
                           error);
}

void post_processor_clear(PostProcessor *processor) {
    g_clear_pointer(&processor->ids, g_array_unref);
}

void post_processor_apply(const PostProcessor *processor, GArray *ids) {
    const int32_t *around = (const int32_t *)processor->ids->data;
    g_array_prepend_vals(ids, around, processor->leading);
    g_array_append_vals(ids, around + processor->leading, processor->ids->len - processor->leading);
}
