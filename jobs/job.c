#include "jobs/job.h"

#include "jobs/flags.h"
#include "jobs/longctx/longctx.h"
#include "jobs/models.h"
#include "jobs/tasks/catalog.h"
#include "jobs/tasks/task_settings.h"

#include <string.h>

enum { MAX_TP = 1024, MAX_TASKS = 1000, MAX_POINTS = 10000, NAME_MAX_BYTES = 100 };

// The largest whole number that every JSON reader keeps exact.
#define MAX_SEED ((INT64_C(1) << 53) - 1)

static bool fits_name(gunichar character, bool first) {
    bool follower = g_unichar_ismark(character) || (character < 128 && strchr("._-+=@, ", (int)character));
    return g_unichar_isalnum(character) || character == '_' || (follower && !first);
}

// Replaces what a folder's name should not hold. A name that this leaves unchanged is safe.
static char *safe_name(const char *text) {
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    GString *name = g_string_new(NULL);
    for (const char *c = valid; *c && name->len + (g_utf8_next_char(c) - c) <= NAME_MAX_BYTES;
         c = g_utf8_next_char(c))
        g_string_append_unichar(name, fits_name(g_utf8_get_char(c), c == valid) ? g_utf8_get_char(c) : '_');
    return g_string_free(name, FALSE);
}

static const Benchmark *benchmark_at(const Job *job, guint index) {
    return &g_array_index(job->benchmarks, Benchmark, index);
}

bool job_uses_models(const Job *job) {
    bool used = job->task_count > 0;
    for (guint i = 0; i < job->benchmarks->len; i++)
        used = used || benchmark_at(job, i)->kind == MEASURE_GENERATION;
    return used;
}

static const char *first_label(const Job *job) {
    if (!job->task_count)
        return benchmark_at(job, 0)->label;
    return job->tasks->part_count > 1 ? job->tasks->family : job->tasks->label;
}

static char *default_name(const Job *job, const char *path, const JobFlags *flags) {
    if (!path && !(job->models && job_uses_models(job)))
        return safe_name(first_label(job));
    g_autofree char *stem = g_path_get_basename(path ? path : job->models[0].source);
    char *extension = strrchr(stem, '.');
    if (path && extension && extension != stem)
        *extension = '\0';
    // longctx_bench's users make a run for each method, which must not replace the last one's reports.
    g_autofree char *name =
        g_strconcat(stem, path ? NULL : "-", first_label(job), flags->pipeline_config ? "-" : NULL,
                    job->task_count ? job->tasks->policies->label : NULL, NULL);
    return safe_name(name);
}

static void read_name(Job *job, Fields *fields, const char *path, const JobFlags *flags) {
    g_autofree char *fallback = fields->problem ? g_strdup("") : default_name(job, path, flags);
    job->name = fields_text(fields, "name", fallback);
    g_autofree char *safe = safe_name(job->name);
    if (strcmp(safe, job->name) != 0)
        fields_fail(
            fields, fields_place(fields, "name"),
            "'name' names the run's folder, so it takes letters, digits and \"._-+=@, \", starts with "
            "a letter, a digit or '_', and has at most %d bytes: try '%s'",
            NAME_MAX_BYTES, safe);
}

const char *const job_devices[] = {"auto", "cpu", "cuda", NULL};
const char *const job_dtypes[] = {"auto", "float32", "float16", "bfloat16", NULL};
const char *const job_attentions[] = {"auto", "flash", "eager", "hopper", NULL};

static void read_execution(Job *job, Fields *fields) {
    job->device = g_strdup(job_devices[fields_choice(fields, "device", 0, job_devices)]);
    job->dtype = g_strdup(job_dtypes[fields_choice(fields, "dtype", 0, job_dtypes)]);
    job->attention = g_strdup(job_attentions[fields_choice(fields, "attention", 0, job_attentions)]);
    job->tp_given = json_get(fields->given, "tp") != NULL;
    job->tp = (int)fields_int(fields, "tp", 1, 1, MAX_TP);
    job->seed = fields_int(fields, "seed", 0, 0, MAX_SEED);
}

// A task takes the key from the job, unless it has its own. A flag replaces both.
static void inherit(const Fields *job, const Json *flagged, Json *task, const char *key) {
    if (json_has(flagged, key) || (json_get(job->given, key) && !json_get(task, key)))
        document_share(job->document, task, job->given, key);
}

// A kind's default system prompt is part of its question, so it can neither give way to another nor pass over
// one in silence.
static void check_own_system(const Job *job, Fields *fields, const Json *task, Place place) {
    const TaskKind *kind = task_kind_find(json_string(json_get(task, "kind")));
    if (!kind || !kind->system_needs || json_get(task, "system"))
        return;
    for (const JobModel *model = job->models; model < job->models + job->model_count; model++)
        if (model->chat.system && *model->chat.system)
            fields_fail(fields, place,
                        "%s writes its own system prompt, and would leave out that of '%s'; give the task a "
                        "'system', with %s",
                        kind->name, model->label, kind->system_needs);
}

// What reading the job's `tasks` carries from one entry to the next.
typedef struct {
    Job *job;
    Fields *fields;
    PolicyReader *policies;
    GArray *tasks;
    GHashTable *labels;
    size_t points;
} TaskList;

static void claim_label(TaskList *list, char *label, Place place) {
    Fields *fields = list->fields;
    if (!fields->problem && !g_hash_table_add(list->labels, label))
        fields_fail(fields, place, "two tasks have the label '%s'; give one its own 'label'", label);
    if (g_hash_table_size(list->labels) > MAX_TASKS)
        fields_fail(fields, fields_place(fields, "tasks"), "a job may have at most %d tasks", MAX_TASKS);
}

// Adds the entry's task, or one for each of its parts.
static void add_tasks(TaskList *list, Json *given, Place place, Json *resolved) {
    for (int part = 0, count = 1; part < count && !list->fields->problem; part++) {
        Task task = {.seed = list->job->seed, .part = part};
        Fields own = fields_begin(list->fields->document, given, place, resolved);
        task_read(&task, &own, list->policies, &list->fields->problem);
        claim_label(list, task.label, place);
        g_array_append_val(list->tasks, task);
        count = task.part_count;
    }
}

static void add_benchmark(TaskList *list, MeasureKind kind, Json *given, Place place, Json *resolved) {
    Benchmark benchmark = {.kind = kind, .seed = list->job->seed};
    Fields own = fields_begin(list->fields->document, given, place, resolved);
    benchmark_read(&benchmark, &own, list->policies, list->job->tp, &list->fields->problem);
    claim_label(list, benchmark.label, place);
    g_array_append_val(list->job->benchmarks, benchmark);
    list->points += (size_t)benchmark.points->len * (benchmark.policies ? benchmark.policies->len : 1);
    if (list->points > MAX_POINTS)
        fields_fail(list->fields, place, "a job may time at most %d points, counting each policy's",
                    MAX_POINTS);
}

static void read_tasks(Job *job, Fields *fields, const JobFlags *flags, const Json *flagged,
                       PolicyReader *policies) {
    g_autoptr(GArray) entries = fields_items(fields, "tasks");
    if (!entries->len)
        fields_fail(fields, fields->place, "the job has no task: give 'tasks', or --task");
    Json *resolved = json_set(fields->resolved, "tasks", json_new_array());
    g_autoptr(GArray) tasks = g_array_new(false, false, sizeof(Task));
    g_autoptr(GHashTable) labels = g_hash_table_new(g_str_hash, g_str_equal);
    TaskList list = {job, fields, policies, tasks, labels, 0};
    for (guint i = 0; i < entries->len && !fields->problem; i++) {
        Item entry = g_array_index(entries, Item, i);
        g_autoptr(Json) given = task_entry(fields, entry);
        if (!given)
            break;
        Json *own = json_append(resolved, json_new_object());
        MeasureKind kind;
        bool timed = benchmark_kind_of(given, &kind);
        inherit(fields, flagged, given, "limit");
        if (!timed || kind == MEASURE_GENERATION)
            inherit(fields, flagged, given, "policies");
        if (timed) {
            add_benchmark(&list, kind, given, entry.place, own);
            continue;
        }
        inherit(fields, flagged, given, "protocol");
        flags_apply_to_task(fields, flags, given);
        check_own_system(job, fields, given, entry.place);
        add_tasks(&list, given, entry.place, own);
    }
    job->task_count = (int)tasks->len;
    job->tasks = g_array_steal(tasks, NULL);
}

static void read_job(Job *job, Fields *fields, const char *path, const JobFlags *flags, const Json *flagged,
                     const PolicyInfo *const *catalog) {
    // The name leads job.json, though its default depends on the rest.
    json_set(fields->resolved, "name", NULL);
    const Json *one = fields_item(fields, "model").value, *many = fields_item(fields, "models").value;
    if (one || many)
        models_read(job, fields);
    read_execution(job, fields);
    // Checked here too, in case every task has its own.
    g_autoptr(PolicyReader) policies = policy_reader_new(catalog);
    Task defaults = {0};
    task_read_inherited(&defaults, fields, policies);
    task_clear(&defaults);
    read_tasks(job, fields, flags, flagged, policies);
    if (!one && !many && (fields->problem || job_uses_models(job)))
        models_read(job, fields); // which says that there is none
    read_name(job, fields, path, flags);
}

static Json *load_settings(Document *document, const char *path, const JobFlags *flags, Place *place,
                           GError **error) {
    if (flags->pipeline_config)
        return longctx_job(document, flags, error);
    return path ? document_load(document, path, place, error) : json_new_object();
}

Job *job_load(const char *path, const JobFlags *flags, const PolicyInfo *const *catalog, GError **error) {
    static const JobFlags none;
    flags = flags ? flags : &none;
    g_autoptr(Document) document = document_new();
    Place place = document_place(document, "the command line", 0, "/");
    g_autoptr(Json) given = load_settings(document, path, flags, &place, error);
    if (!given)
        return NULL;
    g_autoptr(Json) flagged = flags_as_settings(document, flags);
    for (JsonMember member = json_first(flagged); member.key; member = json_next(member))
        document_share(document, given, flagged, member.key);
    if (json_has(flagged, "models"))
        json_set(given, "model", NULL);

    g_autoptr(Job) job = g_new0(Job, 1);
    job->resolved = json_new_object();
    job->benchmarks = g_array_new(false, false, sizeof(Benchmark));
    g_array_set_clear_func(job->benchmarks, (GDestroyNotify)benchmark_clear);
    Fields fields = fields_begin(document, given, place, job->resolved);
    read_job(job, &fields, path, flags, flagged, catalog);
    return fields_finish(&fields, error) ? g_steal_pointer(&job) : NULL;
}

void job_free(Job *job) {
    if (!job)
        return;
    for (int i = 0; i < job->model_count; i++) {
        g_free(job->models[i].label);
        g_free(job->models[i].source);
        g_free(job->models[i].overrides);
        chat_settings_clear(&job->models[i].chat);
    }
    for (int i = 0; i < job->task_count; i++)
        task_clear(&job->tasks[i]);
    g_array_unref(job->benchmarks);
    g_free(job->models);
    g_free(job->tasks);
    g_free(job->name);
    g_free(job->device);
    g_free(job->dtype);
    g_free(job->attention);
    json_unref(job->resolved);
    g_free(job);
}
