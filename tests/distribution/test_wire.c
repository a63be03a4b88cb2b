#include "common/wire/message.h"
#include "common/wire/order.h"
#include "tests/support/support.h"

#include <math.h>
#include <string.h>

enum { ROUNDS = 200, MOST = 4, MOST_TOKENS = 70 };

// Built with room for the largest case, so that nothing needs freeing.
typedef struct {
    Order order;
    UnitSample samples[MOST];
    Request requests[MOST][MOST];
    int32_t tokens[MOST][MOST_TOKENS];
} RandomUnit;

static uint64_t random_u64(GRand *rand) {
    uint64_t bits = (uint64_t)g_rand_int(rand) << 32 | g_rand_int(rand);
    return bits >> g_rand_int_range(rand, 0, 64);
}

static void fill_request(GRand *rand, Request *request) {
    *request = (Request){.id = random_u64(rand),
                         .policy = {.keep = g_rand_double(rand), .budget = g_rand_int_range(rand, 0, 99999)}};
    memset(request->policy.name, 'p', g_rand_int_range(rand, 1, POLICY_NAME_SIZE));
    for (int i = 0; i < POLICY_MAX_PARAMETERS; i++)
        request->policy.values[i] = g_rand_double_range(rand, -9, 9);
}

static void fill_unit(GRand *rand, RandomUnit *unit) {
    static char *stop[] = {"\n", "é and more", NULL};
    unit->order = (Order){.type = ORDER_UNIT, .unit = {g_rand_int_range(rand, 1, MOST + 1), unit->samples}};
    for (int s = 0; s < MOST; s++) {
        int count = g_rand_int_range(rand, 1, MOST_TOKENS + 1);
        unit->samples[s] = (UnitSample){.token_count = count,
                                        .tokens = unit->tokens[s],
                                        .compress_at = g_rand_int_range(rand, 1, count + 1),
                                        .seed = random_u64(rand),
                                        .generation = {.max_new_tokens = g_rand_int_range(rand, 1, 999),
                                                       .ignore_eos = g_rand_boolean(rand),
                                                       .stop = g_rand_boolean(rand) ? stop : NULL,
                                                       .temperature = g_rand_double(rand),
                                                       .top_p = g_rand_double(rand),
                                                       .top_k = g_rand_int_range(rand, 0, 999)},
                                        .request_count = g_rand_int_range(rand, 1, MOST + 1),
                                        .requests = unit->requests[s]};
        for (int t = 0; t < count; t++)
            unit->tokens[s][t] = g_rand_int_range(rand, 0, INT32_MAX);
        for (int r = 0; r < MOST; r++)
            fill_request(rand, &unit->requests[s][r]);
    }
}

static void assert_same_generation(const Generation *a, const Generation *b) {
    assert_true(a->max_new_tokens == b->max_new_tokens && a->ignore_eos == b->ignore_eos &&
                a->top_k == b->top_k);
    assert_true(a->temperature == b->temperature && a->top_p == b->top_p);
    assert_true(a->stop ? g_strv_equal((const char *const *)a->stop, (const char *const *)b->stop)
                        : !b->stop);
}

static void assert_same_sample(const UnitSample *a, const UnitSample *b) {
    assert_int_equal(a->token_count, b->token_count);
    assert_memory_equal(a->tokens, b->tokens, a->token_count * sizeof *a->tokens);
    assert_true(a->compress_at == b->compress_at && a->seed == b->seed);
    assert_same_generation(&a->generation, &b->generation);
    assert_int_equal(a->request_count, b->request_count);
    for (int r = 0; r < a->request_count; r++) {
        const PolicySetting *x = &a->requests[r].policy, *y = &b->requests[r].policy;
        assert_true(a->requests[r].id == b->requests[r].id && x->keep == y->keep && x->budget == y->budget);
        assert_string_equal(x->name, y->name);
        assert_memory_equal(x->values, y->values, sizeof x->values);
    }
}

static Order *round_trip(const Order *order, GError **error) {
    g_autoptr(GBytes) bytes = order_encode(order);
    return order_decode(bytes, error);
}

static void units_survive_the_trip(void **state) {
    (void)state;
    g_autoptr(GRand) rand = g_rand_new_with_seed(1);
    for (int round = 0; round < ROUNDS; round++) {
        RandomUnit sent;
        fill_unit(rand, &sent);
        g_autoptr(Order) got = round_trip(&sent.order, NULL);
        assert_non_null(got);
        assert_int_equal(got->type, ORDER_UNIT);
        assert_int_equal(got->unit.sample_count, sent.order.unit.sample_count);
        for (int s = 0; s < got->unit.sample_count; s++)
            assert_same_sample(&sent.samples[s], &got->unit.samples[s]);
    }
}

static Order model_order(void) {
    static int32_t eos[] = {2, 128009};
    static uint32_t offsets[] = {0, 0, 2, 5};
    return (Order){.type = ORDER_MODEL,
                   .model = {"/models/\xff", true, UINT64_MAX, "cpu", "float16", "flash", 2, eos, 3, offsets,
                             "a\0bcd", "{\"head_dim\":2}", "0123"}};
}

static void a_model_survives_the_trip(void **state) {
    (void)state;
    Order sent = model_order();
    g_autoptr(Order) got = round_trip(&sent, NULL);
    const ModelSetup *model = &got->model;
    assert_string_equal(model->folder, sent.model.folder);
    assert_string_equal(model->overrides, sent.model.overrides);
    assert_string_equal(model->device, "cpu");
    assert_string_equal(model->dtype, "float16");
    assert_string_equal(model->attention, "flash");
    assert_true(model->random_weights && model->seed == UINT64_MAX);
    assert_true(model->eos_count == 2 && model->token_count == 3);
    assert_memory_equal(model->eos_ids, sent.model.eos_ids, 2 * sizeof(int32_t));
    assert_memory_equal(model->token_offsets, sent.model.token_offsets, 4 * sizeof(uint32_t));
    assert_memory_equal(model->token_bytes, "a\0bcd", 5);
}

static Message result_message(void) {
    static int32_t tokens[] = {7, 70000};
    static float logprobs[] = {-0.0F, -1e-42F};
    return (Message){.type = MESSAGE_RESULT,
                     .session = 9,
                     .result = {300, STOP_ERROR, "no", 2, tokens, logprobs, 2, 1, UINT64_MAX, 0.5, true,
                                false, 1, 2, "{}"}};
}

// The expected bytes follow the MessagePack specification.
static void a_result_is_plain_messagepack(void **state) {
    (void)state;
    static const char expected[] = "\x01\x01\x09\xcd\x01\x2c\x05\xa2no\x02"
                                   "\xc4\x08\x07\0\0\0\x70\x11\x01\0"
                                   "\xc4\x08\0\0\0\x80\xca\x02\0\x80"
                                   "\xcb\x40\0\0\0\0\0\0\0"
                                   "\x01\xcf\xff\xff\xff\xff\xff\xff\xff\xff"
                                   "\xcb\x3f\xe0\0\0\0\0\0\0\xc3\xc2"
                                   "\xcb\x3f\xf0\0\0\0\0\0\0\xcb\x40\0\0\0\0\0\0\0\xa2{}";
    g_autoptr(GBytes) bytes = g_bytes_new_static(expected, sizeof expected - 1);
    g_autoptr(Message) got = message_decode(bytes, NULL);
    Message sent = result_message();
    assert_non_null(got);
    const Result *result = &got->result;
    assert_true(result->id == 300 && result->stop == STOP_ERROR && result->token_count == 2);
    assert_string_equal(result->error, "no");
    assert_memory_equal(result->tokens, sent.result.tokens, 8);
    assert_memory_equal(result->logprobs, sent.result.logprobs, 8);
    assert_true(result->kv_bytes == 1 && result->kv_bytes_prefill == UINT64_MAX && result->kept == 0.5);
    assert_true(result->clamped && !result->fell_back && result->prefill_seconds == 1 &&
                result->own_seconds == 2);
}

static void assert_refused(const Order *order, const char *field) {
    GError *error = NULL;
    assert_null(round_trip(order, &error));
    assert_error_contains(&error, field);
}

static void values_out_of_range_are_named(void **state) {
    (void)state;
    g_autoptr(GRand) rand = g_rand_new_with_seed(2);
    RandomUnit unit;
    UnitSample *sample = &unit.samples[0];
    fill_unit(rand, &unit);
    sample->requests[0].policy.keep = NAN;
    assert_refused(&unit.order, "keep");
    sample->request_count = 0;
    assert_refused(&unit.order, "requests");
    sample->generation.max_new_tokens = 0;
    assert_refused(&unit.order, "max_new_tokens");
    sample->compress_at = sample->token_count + 1;
    assert_refused(&unit.order, "compress_at");
    sample->tokens[0] = -1;
    assert_refused(&unit.order, "invalid tokens");
    Order model = model_order();
    model.model.token_offsets = (uint32_t[]){0, 9, 2, 5};
    assert_refused(&model, "token_offsets");
}

static void huge_counts_allocate_nothing(void **state) {
    (void)state;
    static const char *const claims[] = {"\x01\xce\x7f\xff\xff\xff", "\x01\xdd\xff\xff\xff\xff",
                                         "\x01\xdf\xff\xff\xff\xff", "\x01\xc6\xff\xff\xff\xff"};
    for (size_t i = 0; i < G_N_ELEMENTS(claims); i++) {
        g_autoptr(GBytes) bytes = g_bytes_new_static(claims[i], strlen(claims[i]));
        GError *error = NULL;
        assert_null(order_decode(bytes, &error));
        assert_error_contains(&error, "samples");
    }
}

// Decodes, and encodes again so that every pointer and count is used. NULL when the bytes are refused.
typedef GBytes *(*Recode)(GBytes *bytes);

static GBytes *recode_order(GBytes *bytes) {
    g_autoptr(Order) order = order_decode(bytes, NULL);
    return order ? order_encode(order) : NULL;
}

static GBytes *recode_message(GBytes *bytes) {
    g_autoptr(Message) message = message_decode(bytes, NULL);
    return message ? message_encode(message) : NULL;
}

static void assert_only_whole_is_read(GBytes *whole, Recode recode) {
    size_t size;
    const char *data = g_bytes_get_data(whole, &size);
    g_autofree char *padded = memcpy(g_malloc0(size + 1), data, size);
    for (size_t length = 0; length <= size + 1; length++) {
        g_autoptr(GBytes) part = g_bytes_new(padded, length);
        g_autoptr(GBytes) again = recode(part);
        assert_true(length == size ? again && g_bytes_equal(again, whole) : !again);
    }
}

static void assert_mutants_are_refused_or_sound(GRand *rand, GBytes *whole, Recode recode) {
    size_t size = g_bytes_get_size(whole);
    for (int round = 0; round < 10 * ROUNDS; round++) {
        uint8_t *data = g_memdup2(g_bytes_get_data(whole, NULL), size);
        for (int changes = g_rand_int_range(rand, 1, 4); changes; changes--)
            data[g_rand_int_range(rand, 0, (int)size)] = g_rand_int(rand);
        g_autoptr(GBytes) mutant = g_bytes_new_take(data, size);
        g_autoptr(GBytes) once = recode(mutant);
        g_autoptr(GBytes) twice = once ? recode(once) : NULL;
        assert_true(!once || (twice && g_bytes_equal(once, twice)));
    }
}

static void damage(GRand *rand, GBytes *whole, Recode recode) {
    assert_only_whole_is_read(whole, recode);
    assert_mutants_are_refused_or_sound(rand, whole, recode);
    g_bytes_unref(whole);
}

static void damaged_messages_are_refused(void **state) {
    (void)state;
    g_autoptr(GRand) rand = g_rand_new_with_seed(3);
    Order model = model_order();
    damage(rand, order_encode(&model), recode_order);
    for (int round = 0; round < 5; round++) {
        RandomUnit unit;
        fill_unit(rand, &unit);
        damage(rand, order_encode(&unit.order), recode_order);
    }
    Message messages[] = {
        result_message(),
        {.type = MESSAGE_STATUS,
         .status = {{"a,b", "cpu", 2, 4, "a/0,b/0", 90, "p", "b", "avx", 5},
                    1,
                    2,
                    300,
                    70000,
                    9,
                    1,
                    "broken",
                    true,
                    true,
                    true}},
        {.type = MESSAGE_ORDER, .order = {5, 3, "abc"}},
        {.type = MESSAGE_ACKNOWLEDGEMENT, .acknowledged = {2, (uint64_t[]){1, 2}}},
        {.type = MESSAGE_GOODBYE},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(messages); i++)
        damage(rand, message_encode(&messages[i]), recode_message);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(units_survive_the_trip),        cmocka_unit_test(a_model_survives_the_trip),
        cmocka_unit_test(a_result_is_plain_messagepack), cmocka_unit_test(values_out_of_range_are_named),
        cmocka_unit_test(huge_counts_allocate_nothing),  cmocka_unit_test(damaged_messages_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
