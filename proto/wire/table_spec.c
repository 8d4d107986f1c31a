/* Validation of a named table's spec, and of the rows in a call. Clients and servers both run these
 * checks. */
#include "proto/wire/named_table.h"
#include "proto/wire/users.h"

#include <inttypes.h>

#define MAX_REAL 1e30

const char *const fps_value_type_names[] = {"float32", "float64", "int64", NULL};
const char *const fps_init_names[] = {"zeros", "uniform", "normal", NULL};
const char *const fps_optimizer_names[] = {"sum",  "sgd",  "momentum", "adagrad",
                                           "adam", "ftrl", NULL};
const char *const fps_table_sync_names[] = {"async", "stale", "barrier", NULL};

bool fps_check_table_name(const char *name, GError **error)
{
    size_t length = name != NULL ? strlen(name) : 0;
    return (length > 0 && length <= FPS_MAX_TABLE_NAME_BYTES && *name != '.' && *name != '-' &&
            strspn(name, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_.-") == length) ||
           fps_fail(error, FPS_INVALID,
                    "a table's name has from 1 to %d ASCII letters, digits, \"_\", \".\" and "
                    "\"-\", and starts with neither of the last two",
                    FPS_MAX_TABLE_NAME_BYTES);
}

bool fps_check_table_reference(const char *reference, GError **error)
{
    const char *slash = reference != NULL ? strchr(reference, '/') : NULL;
    g_autofree char *owner =
        slash != NULL ? g_strndup(reference, (size_t)(slash - reference)) : NULL;
    return fps_check_table_name(
        owner != NULL && fps_check_user_name(owner, NULL) ? slash + 1 : reference, error);
}

static bool is_within(double value, double min, double max)
{
    return value >= min && value <= max;
}

bool fps_spec_apply_defaults(struct flexps_spec *spec, GError **error)
{
    bool has_optimizer = spec->optimizer != FLEXPS_SUM, is_random = spec->init != FLEXPS_ZEROS;
    bool has_momentum = spec->optimizer == FLEXPS_MOMENTUM || spec->optimizer == FLEXPS_ADAM;
    const struct {
        bool holds;
        const char *message;
    } rules[] = {
        {spec->width >= 1 && spec->width <= FPS_MAX_WIDTH, "width: expected from 1 to 65536"},
        {spec->rows <= UINT64_C(1) << 39, "rows: expected at most 2^39"},
        {spec->type <= FLEXPS_INT64, "type: expected float32, float64 or int64"},
        {spec->init <= FLEXPS_NORMAL, "init: expected zeros, uniform or normal"},
        {spec->optimizer <= FLEXPS_FTRL,
         "optimizer: expected sum, sgd, momentum, adagrad, adam or ftrl"},
        {spec->sync <= FLEXPS_BARRIER, "sync: expected async, stale or barrier"},
        {!is_random || spec->type != FLEXPS_INT64, "init: a table of int64 starts as zeros"},
        {!is_random || is_within(spec->init_scale, 1 / MAX_REAL, MAX_REAL),
         "init_scale: expected a number above 0"},
        {is_random || (spec->init_scale == 0 && spec->seed == 0),
         "init_scale and seed: go with an init of uniform or normal"},
        {!has_optimizer || spec->type == FLEXPS_FLOAT32, "optimizer: needs the type float32"},
        {!has_optimizer || is_within(spec->learning_rate, 1 / MAX_REAL, MAX_REAL),
         "learning_rate: expected a number above 0"},
        {has_optimizer || (spec->learning_rate == 0 && spec->l1 == 0 && spec->l2 == 0),
         "learning_rate, l1 and l2: go with an optimizer"},
        {is_within(spec->l1, 0, MAX_REAL) && is_within(spec->l2, 0, MAX_REAL),
         "l1 and l2: expected numbers from 0 up"},
        {has_momentum || spec->momentum == 0,
         "momentum: goes with the optimizers momentum and adam"},
        {spec->momentum >= 0 && spec->momentum < 1, "momentum: expected a number below 1"},
        {spec->sync == FLEXPS_STALE || spec->staleness == 0, "staleness: goes with the sync stale"},
        {spec->staleness <= UINT32_MAX, "staleness: expected less than 2^32"},
        {spec->memory_bytes <= UINT64_C(1) << 52, "memory_bytes: expected at most 2^52"},
        {spec->checkpoint_seconds == 0 || is_within(spec->checkpoint_seconds, 0.1, 1e9),
         "checkpoint_seconds: expected from 0.1 to 1e9"},
        {sodium_is_zero((const uint8_t *)spec->reserved, sizeof spec->reserved),
         "reserved: must be zeros"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rules); i++)
        if (!rules[i].holds)
            return fps_fail(error, FPS_INVALID, "%s", rules[i].message);
    if (has_momentum && spec->momentum == 0)
        spec->momentum = 0.9;
    return true;
}

const char *fps_spec_difference(const struct flexps_spec *a, const struct flexps_spec *b)
{
    for (const struct fps_wire_field *field = flexps_spec_schema.fields; field->name != NULL;
         field++)
        if (memcmp((const char *)a + field->offset, (const char *)b + field->offset,
                   field->size_bytes) != 0)
            return field->name;
    return NULL;
}

static bool check_keys(const struct flexps_spec *spec, const struct flexps_rows *rows,
                       GError **error)
{
    if (rows->first != 0)
        return fps_fail(error, FPS_INVALID, "give keys or a first row, not both");
    for (size_t i = 0; spec->rows > 0 && i < rows->count; i++)
        if (fps_key_at(rows->keys, i) >= spec->rows)
            return fps_fail(error, FPS_INVALID, "it has %" PRIu64 " rows, so no key %" PRIu64,
                            spec->rows, fps_key_at(rows->keys, i));
    return true;
}

bool fps_check_rows(const struct flexps_spec *spec, const struct flexps_rows *rows, GError **error)
{
    if (rows->width != spec->width)
        return fps_fail(error, FPS_INVALID, "its rows have the width %" PRIu64 ", not %" PRIu64,
                        spec->width, rows->width);
    if (rows->type != spec->type)
        return fps_fail(error, FPS_INVALID, "its values have the type %s, not %s",
                        fps_value_type_names[spec->type],
                        rows->type <= FLEXPS_INT64 ? fps_value_type_names[rows->type] : "another");
    if (rows->count > (UINT64_C(1) << 40) / (sizeof(uint64_t) + fps_row_bytes(spec)))
        return fps_fail(error, FPS_INVALID, "a call moves at most 1 TiB");
    if (rows->keys != NULL)
        return check_keys(spec, rows, error);
    if (spec->rows == 0)
        return rows->count == 0 || fps_fail(error, FPS_INVALID, "it is sparse, so it takes keys");
    return (rows->first <= spec->rows && rows->count <= spec->rows - rows->first) ||
           fps_fail(error, FPS_INVALID,
                    "it has %" PRIu64 " rows, so not %" PRIu64 " from row %" PRIu64 " on",
                    spec->rows, rows->count, rows->first);
}

/* Adding one to an exponent that is all ones carries into the sign, and no other does. */
static bool are_finite(const char *values, size_t size_bytes, bool single)
{
    typedef uint64_t words __attribute__((vector_size(16), aligned(1), may_alias));
    const uint64_t exponents = single ? 0x7f8000007f800000 : 0x7ff0000000000000;
    const uint64_t ones = single ? 0x0080000000800000 : 0x0010000000000000;
    words carried = {0};
    size_t at = 0;
    for (; at + 4 * sizeof(words) <= size_bytes; at += 4 * sizeof(words))
#pragma GCC unroll 4
        for (int k = 0; k < 4; k++)
            carried |= (((const words *)(values + at))[k] & exponents) + ones;
    for (; at < size_bytes; at += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, values + at, MIN(size_bytes - at, sizeof word));
        carried[0] |= (word & exponents) + ones;
    }
    return ((carried[0] | carried[1]) & (exponents + ones)) == 0;
}

bool fps_check_values(const struct flexps_rows *rows, const void *values, GError **error)
{
    size_t row_bytes = fps_bytes_per_row(rows);
    bool single = rows->type == FLEXPS_FLOAT32;
    if (rows->type == FLEXPS_INT64 || are_finite(values, rows->count * row_bytes, single))
        return true;
    size_t row = 0;
    while (row + 1 < rows->count &&
           are_finite((const char *)values + row * row_bytes, row_bytes, single))
        row++;
    return fps_fail(error, FPS_INVALID, "the values for row %" PRIu64 " hold a NaN or an infinity",
                    rows->keys != NULL ? fps_key_at(rows->keys, row) : rows->first + row);
}
