#include "jobs/tasks/heading.h"

void heading_show(Json *heading, const char *name, Json *value) {
    json_set(json_child(heading, "settings", json_new_object), name, value);
}

void heading_split_by(Json *heading, const char *param) {
    json_append(json_child(heading, "splits", json_new_array), json_new_string(param));
}

void heading_join_average(Json *heading, const char *average, int share) {
    Json *fields = json_append(json_child(heading, "averages", json_new_array), json_new_object());
    json_set(fields, "task", json_new_string(average));
    json_set(fields, "share", json_new_int(share));
}

void heading_join_series(Json *heading, const char *series, int length, double threshold) {
    const Json *averages = json_get(heading, "averages");
    Json *fields = json_at(averages, json_length(averages) - 1);
    json_set(fields, "series", json_new_string(series));
    json_set(fields, "length", json_new_int(length));
    json_set(fields, "threshold", json_new_double(threshold));
}

void heading_loss_by_position(Json *heading) {
    json_set(heading, "loss_by_position", json_new_bool(true));
}
