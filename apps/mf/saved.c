#include "apps/mf/saved.h"

#include "apps/lib/tsv.h"

#include <float.h>
#include <inttypes.h>

enum {
    VERSION = 1
};

bool fps_mf_description_write(const struct fps_mf_description *description, const char *folder,
                              GError **error)
{
    const struct fps_mf_scale *scale = &description->scale;
    g_autoptr(json_t) object = json_pack(
        "{si ss so sb so so so so so}", "version", VERSION, "app", "mf", "rank",
        fps_json_count(description->rank), "implicit", description->implicit, "users",
        fps_json_count(description->counts[FPS_USERS]), "items",
        fps_json_count(description->counts[FPS_ITEMS]), "mean", fps_json_real(scale->mean),
        "lowest", fps_json_real(scale->lowest), "highest", fps_json_real(scale->highest));
    g_autofree char *path = g_build_filename(folder, FPS_MF_MODEL_FILE, NULL);
    g_autofree char *json = json_dumps(object, JSON_INDENT(2));
    g_autofree char *text = g_strconcat(json, "\n", NULL);
    return g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, 0666, error) ||
           fps_error_recode(error, FPS_FAILED);
}

char *fps_mf_header(uint64_t rank)
{
    GString *header = g_string_new("id\tbias");
    for (uint64_t k = 1; k <= rank; k++)
        g_string_append_printf(header, "\tf%" PRIu64, k);
    return g_string_free(header, FALSE);
}

static bool parse_description(json_t *object, struct fps_mf_description *description)
{
    json_int_t rank = 0, users = 0, items = 0;
    int implicit = 0;
    struct fps_mf_scale scale = FPS_MF_UNBOUNDED;
    bool complete = json_unpack(object, "{sI sb sI sI}", "rank", &rank, "implicit", &implicit,
                                "users", &users, "items", &items) == 0 &&
                    (implicit || json_unpack(object, "{sF sF sF}", "mean", &scale.mean, "lowest",
                                             &scale.lowest, "highest", &scale.highest) == 0);
    *description = (struct fps_mf_description){
        (uint64_t)rank, implicit != 0, scale, {(uint64_t)users, (uint64_t)items}};
    return complete && rank >= 1 && rank <= FPS_MF_MAX_RANK && users >= 1 && users <= INT32_MAX &&
           items >= 1 && items <= INT32_MAX && scale.lowest <= scale.highest;
}

bool fps_mf_saved_open(fps_mf_saved *saved, const char *folder, GError **error)
{
    g_autofree char *path = g_build_filename(folder, FPS_MF_MODEL_FILE, NULL);
    if (!g_file_test(folder, G_FILE_TEST_IS_DIR))
        return fps_fail(error, FPS_INVALID, "%s: no such folder", folder);
    if (!g_file_test(path, G_FILE_TEST_EXISTS))
        return fps_fail(error, FPS_INVALID, "%s is not the output of an mf job: it has no %s",
                        folder, FPS_MF_MODEL_FILE);
    g_autoptr(json_t) object = fps_settings_load(path, error);
    if (object == NULL)
        return false;
    if (strcmp(fps_json_text_at(object, "app"), "mf") != 0)
        return fps_fail(error, FPS_INVALID, "%s is not the output of an mf job", folder);
    if (fps_json_number_at(object, "version") > VERSION)
        return fps_fail(error, FPS_UNSUPPORTED, "%s was written by a newer flexps", path);
    return parse_description(object, &saved->description) ||
           fps_fail(error, FPS_INVALID, "%s is damaged: a member is missing or out of range", path);
}

/* Grows as lines are read, so that nothing is allocated by the count that model.json declares. */
struct side_reader {
    size_t width;
    GPtrArray *ids;
    FPS_LIST(float) cells;
};

static bool read_row(void *context, char *const *fields, GError **error)
{
    struct side_reader *reader = context;
    for (size_t k = 1; k <= reader->width; k++) {
        double value = 0;
        if (!fps_tsv_number(fields[k], &value, error))
            return false;
        if (fabs(value) > FLT_MAX)
            return fps_fail(error, FPS_INVALID, "%g is out of the range of a 32-bit float", value);
        *fps_list_add(reader->cells) = (float)value;
    }
    g_ptr_array_add(reader->ids, g_strdup(fields[0]));
    return true;
}

bool fps_mf_saved_read_side(fps_mf_saved *saved, const char *folder, size_t side, GError **error)
{
    const struct fps_mf_description *description = &saved->description;
    g_autofree char *name = g_strconcat(fps_mf_side_name(side), ".tsv", NULL);
    g_autofree char *header = fps_mf_header(description->rank);
    g_autoptr(GPtrArray) ids = g_ptr_array_new_with_free_func(g_free);
    struct side_reader reader = {description->rank + 1, .ids = ids};
    bool ok = fps_tsv_read(folder, name, header, read_row, &reader, error);
    for (size_t k = 0; k < reader.width; k++)
        *fps_list_add(reader.cells) = 0;
    saved->rows[side] = reader.cells.at;
    saved->ids[side] = fps_ids_new(ids->len);
    for (unsigned row = 0; row < ids->len; row++)
        fps_ids_append(saved->ids[side], ids->pdata[row], strlen(ids->pdata[row]));
    return ok && (ids->len == description->counts[side] ||
                  fps_fail(error, FPS_INVALID, "%s/%s has %u %s, but %s declares %" PRIu64, folder,
                           name, ids->len, fps_mf_side_name(side), FPS_MF_MODEL_FILE,
                           description->counts[side]));
}

static bool is_item_list(const uint32_t *items, size_t count, uint64_t bound)
{
    for (size_t i = 0; i < count; i++)
        if (items[i] >= bound || (i > 0 && items[i] <= items[i - 1]))
            return false;
    return true;
}

static bool index_seen(fps_mf_saved *saved, const uint32_t *words, size_t count)
{
    static const uint32_t none = 0;
    const uint64_t *counts = saved->description.counts;
    saved->seen = g_new(const uint32_t *, counts[FPS_USERS] + 1);
    saved->seen[counts[FPS_USERS]] = &none;
    size_t at = 0;
    for (size_t user = 0; user < counts[FPS_USERS]; user++) {
        if (at == count || words[at] >= count - at ||
            !is_item_list(words + at + 1, words[at], counts[FPS_ITEMS]))
            return false;
        saved->seen[user] = words + at;
        at += (size_t)words[at] + 1;
    }
    return at == count;
}

bool fps_mf_saved_read_seen(fps_mf_saved *saved, const char *folder, GError **error)
{
    g_autofree char *path = g_build_filename(folder, FPS_MF_SEEN_FILE, NULL);
    if ((saved->seen_file = g_mapped_file_new(path, FALSE, error)) == NULL)
        return fps_error_recode(error, FPS_INVALID);
    return index_seen(saved, (const void *)g_mapped_file_get_contents(saved->seen_file),
                      g_mapped_file_get_length(saved->seen_file) / sizeof(uint32_t)) ||
           fps_fail(error, FPS_INVALID, "%s is damaged, or belongs to another model", path);
}

void fps_mf_saved_clear(fps_mf_saved *saved)
{
    for (size_t side = 0; side < FPS_SIDES; side++) {
        g_clear_pointer(&saved->ids[side], fps_ids_free);
        g_clear_pointer(&saved->rows[side], g_free);
    }
    g_clear_pointer(&saved->seen_file, g_mapped_file_unref);
    g_clear_pointer(&saved->seen, g_free);
}
