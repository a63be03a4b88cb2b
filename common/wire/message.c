#include "common/wire/message.h"

#include "common/wire/codec.h"

#include <float.h>

enum { WIRE_VERSION = 1 };

static void info_fields(Codec *codec, GroupInfo *info) {
    codec_text(codec, "hosts", &info->hosts);
    codec_text(codec, "device", &info->device);
    codec_int(codec, "ranks", &info->ranks, 1, INT_MAX);
    codec_int(codec, "threads", &info->threads, 1, INT_MAX);
    codec_optional_text(codec, "cards", &info->cards);
    codec_int(codec, "capability", &info->capability, 0, INT_MAX);
    codec_fixed_text(codec, "program", info->program, sizeof info->program);
    codec_fixed_text(codec, "build", info->build, sizeof info->build);
    codec_fixed_text(codec, "forced_cpu", info->forced_cpu, sizeof info->forced_cpu);
    codec_int(codec, "idle_seconds", &info->idle_seconds, 0, INT_MAX);
}

static void status_fields(Codec *codec, GroupStatus *status) {
    info_fields(codec, &status->info);
    codec_u64(codec, "orders_received", &status->orders_received);
    codec_u64(codec, "orders_wanted", &status->orders_wanted);
    codec_u64(codec, "prompt_tokens", &status->prompt_tokens);
    codec_u64(codec, "generated_tokens", &status->generated_tokens);
    codec_u64(codec, "pulse", &status->pulse);
    codec_u64(codec, "failures", &status->failures);
    codec_optional_text(codec, "failure", &status->failure);
    codec_flag(codec, "failure_is_bad_input", &status->failure_is_bad_input);
    codec_flag(codec, "failure_is_final", &status->failure_is_final);
    codec_flag(codec, "leaving", &status->leaving);
}

static void result_fields(Codec *codec, Result *result) {
    codec_u64(codec, "id", &result->id);
    codec_enum(codec, "stop", &result->stop, STOP_ERROR);
    if (result->stop == STOP_ERROR)
        codec_text(codec, "error", &result->error);
    codec_int(codec, "token_count", &result->token_count, 0, INT_MAX);
    codec_array(codec, "tokens", &result->tokens, result->token_count, sizeof *result->tokens);
    codec_array(codec, "logprobs", &result->logprobs, result->token_count, sizeof *result->logprobs);
    codec_real(codec, "divergence", &result->divergence, 0, DBL_MAX);
    codec_u64(codec, "kv_bytes", &result->kv_bytes);
    codec_u64(codec, "kv_bytes_prefill", &result->kv_bytes_prefill);
    codec_real(codec, "kept", &result->kept, 0, DBL_MAX);
    codec_flag(codec, "clamped", &result->clamped);
    codec_flag(codec, "fell_back", &result->fell_back);
    codec_real(codec, "prefill_seconds", &result->prefill_seconds, 0, DBL_MAX);
    codec_real(codec, "own_seconds", &result->own_seconds, 0, DBL_MAX);
    codec_optional_text(codec, "measured", &result->measured);
}

static void message_fields(Codec *codec, void *item) {
    Message *message = item;
    codec_int(codec, "version", &(int){WIRE_VERSION}, WIRE_VERSION, WIRE_VERSION);
    codec_enum(codec, "type", &message->type, MESSAGE_GOODBYE);
    codec_u64(codec, "session", &message->session);
    switch (message->type) {
    case MESSAGE_STATUS:
        status_fields(codec, &message->status);
        break;
    case MESSAGE_RESULT:
        result_fields(codec, &message->result);
        break;
    case MESSAGE_ORDER:
        codec_u64(codec, "number", &message->order.number);
        codec_int(codec, "size", &message->order.size, 1, MAX_ORDER_BYTES);
        codec_array(codec, "order", &message->order.bytes, message->order.size, 1);
        break;
    case MESSAGE_ACKNOWLEDGEMENT:
        codec_int(codec, "count", &message->acknowledged.count, 0, INT_MAX);
        codec_array(codec, "ids", &message->acknowledged.ids, message->acknowledged.count, sizeof(uint64_t));
        break;
    case MESSAGE_GOODBYE:
        break;
    }
}

GBytes *message_encode(const Message *message) {
    return codec_pack(message_fields, message);
}

Message *message_decode(GBytes *bytes, GError **error) {
    return codec_unpack(message_fields, sizeof(Message), bytes, error);
}

void message_free(Message *message) {
    codec_free(message);
}
