#include "common/plan.h"

#include <math.h>
#include <string.h>

#define MOST_CELLS (UINT64_C(1) << 40)

void fps_plan_clear(struct fps_plan *plan)
{
    FPS_EACH (note, plan->notes)
        g_free(note->text);
    FPS_EACH (fact, plan->facts)
        g_free(fact->name);
    FPS_EACH (attachment, plan->attachments)
        g_free(attachment->name);
    FPS_EACH (table, plan->tables)
        g_free(table->name);
    g_free(plan->notes.at);
    g_free(plan->facts.at);
    g_free(plan->attachments.at);
    g_free(plan->units.at);
    g_free(plan->tables.at);
    *plan = (struct fps_plan){0};
}

static bool unit_is_sound(const struct fps_unit *unit)
{
    for (int j = 0; j < FPS_MOMENTS; j++)
        if (!isfinite(unit->moments[j]) || unit->moments[j] < 0)
            return false;
    return unit->group < FPS_MOST_GROUPS && fps_digest_is_set(&unit->digest);
}

bool fps_plan_check(const struct fps_plan *plan, GError **error)
{
    if (plan->units.count == 0 || plan->units.count > FPS_MOST_UNITS)
        return fps_fail(error, FPS_INVALID, "a job has from 1 to %d units, not %zu", FPS_MOST_UNITS,
                        plan->units.count);
    if (plan->tables.count > FPS_MOST_TABLES)
        return fps_fail(error, FPS_INVALID, "a job has at most %d tables", FPS_MOST_TABLES);
    FPS_EACH (unit, plan->units)
        if (!unit_is_sound(unit))
            return fps_fail(error, FPS_INVALID, "unit %td is malformed", unit - plan->units.at);
    FPS_EACH (table, plan->tables)
        if (table->type > FPS_I32 || table->rows == 0 || table->width == 0 ||
            table->rows > MOST_CELLS / table->width)
            return fps_fail(error, FPS_INVALID,
                            "table \"%s\" needs a known type and from 1 to 2^40 cells",
                            table->name);
    return true;
}

static struct fps_fact *find_fact(const struct fps_plan *plan, const char *name)
{
    FPS_EACH (fact, plan->facts)
        if (strcmp(fact->name, name) == 0)
            return fact;
    return NULL;
}

void fps_plan_set_fact(struct fps_plan *plan, const char *name, double value)
{
    struct fps_fact *fact = find_fact(plan, name);
    if (fact == NULL) {
        fact = fps_list_add(plan->facts);
        fact->name = g_strdup(name);
    }
    fact->value = value;
}

double fps_plan_fact(const struct fps_plan *plan, const char *name)
{
    const struct fps_fact *fact = find_fact(plan, name);
    return fact != NULL ? fact->value : 0;
}

void fps_plan_add_note(struct fps_plan *plan, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    fps_list_add(plan->notes)->text = g_utf8_make_valid(text, -1);
}

struct fps_digest fps_plan_model_digest(const struct fps_plan *plan,
                                        const struct fps_digest *tables)
{
    struct fps_hasher hasher;
    fps_hasher_start(&hasher);
    FPS_EACH (attachment, plan->attachments)
        fps_hasher_add(&hasher, &attachment->digest, sizeof attachment->digest);
    for (size_t t = 0; t < plan->tables.count; t++)
        if (plan->tables.at[t].in_model)
            fps_hasher_add(&hasher, &tables[t], sizeof tables[t]);
    return fps_hasher_finish(&hasher);
}
