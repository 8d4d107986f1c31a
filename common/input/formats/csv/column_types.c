#include "common/input/formats/csv/column_types.h"

/* Keeps what a later file may need and not show: the unit, and the marks of ambiguous cells. */
static bool set_type(struct fps_column_info *info, enum fps_column_type type,
                     struct fps_column_notation notation, bool is_private, GError **error)
{
    bool has_words = type == FPS_COLUMN_WORD || type == FPS_COLUMN_TEXT;
    info->type = type;
    info->use = has_words                  ? FPS_USE_CATEGORY
                : type == FPS_COLUMN_BLANK ? FPS_USE_BLANK
                                           : FPS_USE_NUMBER;
    info->notation =
        has_words || type == FPS_COLUMN_BLANK ? (struct fps_column_notation){0} : notation;
    return !has_words || !is_private ||
           fps_fail(error, FPS_CONFLICT,
                    "the column \"%s\" holds words or codes, which a site shares only if the job "
                    "asks; name it in input.columns.categorical or input.columns.ignore",
                    fps_text_excerpt(info->name).text);
}

bool fps_csv_guess_type(struct fps_column_info *info, const fps_head *head, size_t column,
                        GError **error)
{
    const struct fps_column_profile *profile = &head->profiles[column];
    struct fps_column_notation notation = fps_head_notation(head, column);
    if (profile->unclear == 0 && profile->max < 1000 && notation.decimal == FPS_DECIMAL_POINT)
        notation.decimal = FPS_DECIMAL_UNKNOWN;
    return set_type(info, fps_head_type(head, column), notation, head->is_private, error);
}

bool fps_csv_retype(struct fps_column_info *info, const struct fps_column_profile *profile,
                    const struct fps_input *input, bool is_private, GError **error)
{
    enum fps_column_type type = fps_column_profile_type(profile);
    struct fps_column_notation notation = fps_column_profile_notation(profile, input);
    if (type == FPS_COLUMN_DATE && notation.date_order == FPS_DATES_AUTO &&
        !fps_date_evidence_order(&profile->date_evidence, &notation.date_order, error)) {
        g_autoptr(GError) cause = g_steal_pointer(error);
        return fps_fail(error, FPS_CONFLICT,
                        "the column \"%s\": %s; set input.dates to day-first, month-first or "
                        "year-first",
                        fps_text_excerpt(info->name).text, cause->message);
    }
    return set_type(info, type, notation, is_private, error);
}
