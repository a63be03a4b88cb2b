#include "coordinator/cli/tokenize.h"

#include "common/hub/hub.h"
#include "coordinator/display/terminal.h"
#include "jobs/flags.h"
#include "jobs/text/model_text.h"

#include <errno.h>
#include <stdio.h>

enum { MAX_TOKENIZE_BYTES = 1 << 30 };

static bool read_input(GString *input, GError **error) {
    char block[1 << 16];
    for (size_t count; (count = fread(block, 1, sizeof block, stdin)) > 0;) {
        if (input->len + count > MAX_TOKENIZE_BYTES)
            return bad_input(error, "standard input is longer than the limit of 1 GiB");
        g_string_append_len(input, block, (gssize)count);
    }
    return !ferror(stdin) || bad_input(error, "cannot read standard input: %s", g_strerror(errno));
}

static bool set_chat(const Cli *cli, ModelText *text, GError **error) {
    g_auto(ChatSettings) settings = {0};
    if (!flags_chat(&(JobFlags){.system = cli->system, .template_arguments = cli->template_arguments},
                    &settings, error))
        return false;
    model_text_set_chat(text, &settings);
    model_text_warn_of_unused(text, &settings, cli->models[0]);
    return !settings.system || model_text_check_system(text, &settings, "leave out --system", error);
}

bool tokenize(const Cli *cli, GError **error) {
    g_autoptr(HubModel) files = hub_model_open(cli->models[0], false, error);
    g_autoptr(ModelText) text = files ? model_text_load(hub_model_folder(files), error) : NULL;
    g_autoptr(GString) input = g_string_new(NULL);
    if (!text || !set_chat(cli, text, error) || !read_input(input, error))
        return false;
    g_autoptr(GArray) ids = cli->chat ? model_text_encode_chat(text, input->str, input->len, error)
                                      : model_text_encode(text, input->str, input->len, true, error);
    if (!ids)
        return false;
    g_autoptr(GString) list = g_string_new("[");
    for (unsigned i = 0; i < ids->len; i++) {
        char number[16];
        snprintf(number, sizeof number, i ? ", %d" : "%d", g_array_index(ids, int32_t, i));
        g_string_append(list, number);
    }
    return print_output(g_string_append(list, "]\n")->str, error);
}
