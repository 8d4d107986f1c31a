#include "common/model/plan.h"

#include "common/model/counts.h"

#include <math.h>
#include <string.h>

#define MAX_CELLS (UINT64_C(1) << 40)

void fps_plan_clear(struct fps_plan *plan)
{
    FPS_EACH (note, plan->notes)
        g_free(note->text);
    FPS_EACH (entry, plan->metadata)
        g_free(entry->name);
    FPS_EACH (artifact, plan->artifacts)
        g_free(artifact->name);
    FPS_EACH (table, plan->tables)
        g_free(table->name);
    g_free(plan->notes.at);
    g_free(plan->explain);
    g_free(plan->metadata.at);
    g_free(plan->artifacts.at);
    g_free(plan->units.at);
    g_free(plan->tables.at);
    g_free(plan->row_scales.at);
    *plan = (struct fps_plan){0};
}

static bool unit_is_valid(const struct fps_unit *unit)
{
    for (int j = 0; j < FPS_MOMENTS; j++)
        if (!isfinite(unit->moments[j]) || unit->moments[j] < 0)
            return false;
    return unit->group < FPS_MAX_GROUPS && fps_digest_is_set(&unit->digest) != unit->at_site;
}

static bool table_is_valid(const struct fps_table *table)
{
    if (table->type == FPS_COUNTS &&
        (table->rows >= UINT32_MAX || table->width > FPS_MAX_COUNT_COLUMNS ||
         fps_digest_is_set(&table->initial) || table->slots > 0))
        return false;
    if ((table->sparse || table->lazy) &&
        (table->type == FPS_COUNTS || table->width > FPS_MAX_COUNT_COLUMNS ||
         (table->sparse && fps_digest_is_set(&table->initial)) ||
         (table->lazy && table->type != FPS_F32)))
        return false;
    return table->type <= FPS_COUNTS && table->slots <= FPS_MAX_SLOTS && table->rows > 0 &&
           table->width > 0 &&
           (table->type == FPS_COUNTS || table->rows <= MAX_CELLS / table->width);
}

static bool row_scales_are_valid(const struct fps_plan *plan)
{
    FPS_EACH (scale, plan->row_scales)
        if (plan->tables.count == 0 || scale->row >= plan->tables.at->rows ||
            (scale > plan->row_scales.at && scale->row <= scale[-1].row) ||
            !(scale->factor >= 0 && isfinite(scale->factor + scale->coupling)))
            return false;
    return true;
}

bool fps_plan_check(const struct fps_plan *plan, GError **error)
{
    if (plan->units.count == 0 || plan->units.count > FPS_MAX_UNITS)
        return fps_fail(error, FPS_INVALID, "a job has from 1 to %d units, not %zu", FPS_MAX_UNITS,
                        plan->units.count);
    if (fps_plan_is_federated(plan) && plan->units.count < FPS_MAX_SITES)
        return fps_fail(error, FPS_INVALID,
                        "a federated job needs a unit for each of %d possible sites",
                        FPS_MAX_SITES);
    if (plan->tables.count > FPS_MAX_TABLES)
        return fps_fail(error, FPS_INVALID, "a job has at most %d tables", FPS_MAX_TABLES);
    FPS_EACH (unit, plan->units)
        if (!unit_is_valid(unit) ||
            unit->at_site != (fps_plan_is_federated(plan) && unit - plan->units.at < FPS_MAX_SITES))
            return fps_fail(error, FPS_INVALID, "unit %td is malformed", unit - plan->units.at);
    FPS_EACH (table, plan->tables)
        if (!table_is_valid(table))
            return fps_fail(error, FPS_INVALID,
                            "table \"%s\" needs a known type and from 1 to 2^40 cells",
                            table->name);
    return row_scales_are_valid(plan) || fps_fail(error, FPS_INVALID, "a row scale is malformed");
}

static struct fps_metadata *find_metadata(const struct fps_plan *plan, const char *name)
{
    FPS_EACH (entry, plan->metadata)
        if (strcmp(entry->name, name) == 0)
            return entry;
    return NULL;
}

void fps_plan_set_metadata(struct fps_plan *plan, const char *name, double value)
{
    struct fps_metadata *entry = find_metadata(plan, name);
    if (entry == NULL) {
        entry = fps_list_add(plan->metadata);
        entry->name = g_strdup(name);
    }
    entry->value = value;
}

double fps_plan_metadata(const struct fps_plan *plan, const char *name)
{
    const struct fps_metadata *entry = find_metadata(plan, name);
    return entry != NULL ? entry->value : 0;
}

size_t fps_plan_find_table(const struct fps_plan *plan, const char *name)
{
    FPS_EACH (table, plan->tables)
        if (strcmp(table->name, name) == 0)
            return (size_t)(table - plan->tables.at);
    return FPS_MAX_TABLES;
}

G_GNUC_PRINTF(3, 0)
static void add_note(struct fps_plan *plan, bool is_decision, const char *format, va_list args)
{
    g_autofree char *text = g_strdup_vprintf(format, args);
    *fps_list_add(plan->notes) = (struct fps_note){g_utf8_make_valid(text, -1), is_decision};
}

void fps_plan_add_note(struct fps_plan *plan, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    add_note(plan, false, format, args);
    va_end(args);
}

void fps_plan_add_decision(struct fps_plan *plan, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    add_note(plan, true, format, args);
    va_end(args);
}

struct fps_digest fps_plan_model_digest(const struct fps_plan *plan,
                                        const struct fps_digest *tables)
{
    struct fps_hasher hasher;
    fps_hasher_start(&hasher);
    FPS_EACH (artifact, plan->artifacts)
        if (!g_str_has_prefix(artifact->name, FPS_EXTRACT_PREFIX))
            fps_hasher_add(&hasher, &artifact->digest, sizeof artifact->digest);
    for (size_t t = 0; t < plan->tables.count; t++)
        if (plan->tables.at[t].in_model)
            fps_hasher_add(&hasher, &tables[t], sizeof tables[t]);
    return fps_hasher_finish(&hasher);
}

bool fps_table_accepts(const struct fps_table *table, GBytes *cells)
{
    if (table->type == FPS_COUNTS)
        return fps_counts_are_valid(g_bytes_get_data(cells, NULL), g_bytes_get_size(cells), 0,
                                    table->rows, table->width);
    if (table->sparse)
        return g_bytes_get_size(cells) % (fps_table_bytes(table) / table->rows) == 0;
    return g_bytes_get_size(cells) == fps_table_bytes(table);
}

bool fps_check_memory(uint64_t needed_bytes, const char *where, uint64_t memory_bytes,
                      GError **error)
{
    if (needed_bytes <= memory_bytes)
        return true;
    g_autofree char *needed = g_format_size(needed_bytes);
    g_autofree char *available = g_format_size(memory_bytes);
    return fps_fail(error, FPS_INVALID,
                    "the job does not fit: it needs about %s of memory on %s, where there is %s",
                    needed, where, available);
}
