#include "common/model/config_layout.h"

#include "common/model/family.h"

#include <string.h>

// Sets `key` to a copy of `rope`, less the members that have a place at the top level.
static void spread_rope(Json *settings, const char *key, const char *theta_key, Json *rope) {
    if (json_kind(rope) != JSON_OBJECT) {
        json_set(settings, key, json_ref(rope));
        return;
    }
    Json *rest = json_set(settings, key, json_new_object());
    for (JsonMember member = json_first(rope); member.key; member = json_next(member)) {
        if (strcmp(member.key, "rope_theta") == 0 && member.value)
            json_set(settings, theta_key, json_ref(member.value));
        else if (strcmp(member.key, "partial_rotary_factor") == 0)
            json_set(settings, member.key, json_ref(member.value));
        else
            json_set(rest, member.key, json_ref(member.value));
    }
}

static void merge(Json *settings, const Json *source) {
    json_set_all(settings, source);
    if (json_has(source, "torch_dtype") && !json_get(source, "dtype"))
        json_set(settings, "dtype", json_ref(json_get(source, "torch_dtype")));

    Json *scaling = json_get(source, "rope_scaling"), *parameters = json_get(source, "rope_parameters");
    Json *global = json_get(parameters, "full_attention"), *local = json_get(parameters, "sliding_attention");
    bool scales = scaling && (json_kind(scaling) != JSON_OBJECT || json_length(scaling));
    if (local)
        spread_rope(settings, LOCAL_ROPE_KEY, "rope_local_base_freq", local);
    if (global || (!local && !scales && json_has(source, "rope_parameters")))
        spread_rope(settings, "rope_scaling", "rope_theta", global ? global : parameters);
    if (scales) {
        spread_rope(settings, "rope_scaling", "rope_theta", scaling);
        json_set(settings, "rope_parameters", NULL);
    }
}

Json *config_flatten(const Json *file, const Json *overrides) {
    static const char *const whole_model_keys[] = {
        "model_type",   "architectures",       "torch_dtype",        "dtype",
        "eos_token_id", "tie_word_embeddings", "quantization_config"};
    Json *settings = json_new_object();
    if (family_has(json_get(file, "model_type"), HAS_VISION)) {
        g_autoptr(Json) whole = json_new_object();
        for (size_t i = 0; i < G_N_ELEMENTS(whole_model_keys); i++)
            if (json_get(file, whole_model_keys[i]))
                json_set_from(whole, file, whole_model_keys[i]);
        merge(settings, json_get(file, "text_config"));
        merge(settings, whole);
    } else {
        merge(settings, file);
    }
    merge(settings, overrides);
    return settings;
}
