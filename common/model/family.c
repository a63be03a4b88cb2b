#include "common/model/family.h"

#include <string.h>

#define MISTRAL "'num_key_value_heads': 8, 'max_position_embeddings': 131072, 'sliding_window': 4096"
#define QWEN                                                                                                 \
    "'num_key_value_heads': 32, 'max_position_embeddings': 32768, 'sliding_window': 4096, "                  \
    "'max_window_layers': 28"
#define PHI3 "'max_position_embeddings': 4096, 'rms_norm_eps': 1e-5"
// A text_config leaves out every size that has its default.
#define GEMMA                                                                                                \
    "'hidden_size': 2304, 'intermediate_size': 9216, 'num_hidden_layers': 26, 'num_attention_heads': 8, "    \
    "'num_key_value_heads': 4, 'head_dim': 256, 'query_pre_attn_scalar': 256, 'sliding_window': 4096, "      \
    "'hidden_activation': 'gelu_pytorch_tanh', 'tie_word_embeddings': true, "
#define GEMMA2                                                                                               \
    GEMMA "'vocab_size': 256000, 'max_position_embeddings': 8192, 'attn_logit_softcapping': 50, "            \
          "'final_logit_softcapping': 30"
#define GEMMA3                                                                                               \
    GEMMA "'vocab_size': 262208, 'max_position_embeddings': 131072, 'sliding_window_pattern': 6, "           \
          "'rope_theta': 1e6"

enum {
    GEMMA_TRAITS = HAS_GEMMA_BLOCKS | MAY_BIAS_ATTENTION | MAY_LIST_LAYER_TYPES,
    GEMMA3_TRAITS = GEMMA_TRAITS | HAS_HEAD_NORMS | HAS_LOCAL_ROPE,
};

static const Family FAMILIES[] = {
    {"llama", SLIDES_NEVER, MAY_BIAS_ATTENTION | MAY_BIAS_MLP, "'max_position_embeddings': 2048"},
    {"mistral", SLIDES_ALWAYS, MAY_LIST_LAYER_TYPES, MISTRAL},
    {"ministral", SLIDES_ALWAYS, MAY_LIST_LAYER_TYPES, MISTRAL},
    {"qwen2", SLIDES_LATE, HAS_QKV_BIAS | MAY_LIST_LAYER_TYPES, QWEN},
    {"qwen3", SLIDES_LATE, HAS_HEAD_NORMS | MAY_BIAS_ATTENTION | MAY_LIST_LAYER_TYPES,
     QWEN ", 'head_dim': 128"},
    {"phi3", SLIDES_ALWAYS, HAS_FUSED_WEIGHTS | HAS_PHI_ROPE, PHI3},
    {"gemma2", SLIDES_IN_TURN, GEMMA_TRAITS | MAY_CAP_ATTENTION | MAY_CAP_LOGITS, GEMMA2},
    {"gemma3_text", SLIDES_BY_PATTERN, GEMMA3_TRAITS | MAY_CAP_LOGITS, GEMMA3},
    {"gemma3", SLIDES_BY_PATTERN, GEMMA3_TRAITS | HAS_VISION, GEMMA3},
};

static const Family *family_of(const Json *model_type) {
    for (size_t i = 0; i < G_N_ELEMENTS(FAMILIES); i++)
        if (json_string_is(model_type, FAMILIES[i].type))
            return &FAMILIES[i];
    return NULL;
}

bool family_has(const Json *model_type, Trait trait) {
    const Family *family = family_of(model_type);
    return family && family->traits & trait;
}

const Family *family_find(ConfigReader *reader, const Json *model_type) {
    const Family *family = family_of(model_type);
    if (family)
        return family;
    g_autoptr(GString) cause = g_string_new("the types that are implemented are ");
    for (size_t i = 0; i < G_N_ELEMENTS(FAMILIES); i++)
        g_string_append_printf(cause, "%s%s", i ? ", " : "", FAMILIES[i].type);
    reader_refuse(reader, "model_type", model_type, cause->str);
    return NULL;
}

void family_add_defaults(const Family *family, Json *settings) {
    g_autofree char *text = g_strdelimit(g_strconcat("{", family->defaults, "}", NULL), "'", '"');
    g_autoptr(Json) defaults = json_parse(text, strlen(text), family->type, 1, NULL);
    for (JsonMember member = json_first(defaults); member.key; member = json_next(member))
        if (!json_has(settings, member.key))
            json_set(settings, member.key, json_ref(member.value));
}
