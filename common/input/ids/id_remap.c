#include "common/input/ids/id_remap.h"

#include "common/input/ids/sorted_entries.h"

enum {
    /* Numeric ids index their numbers directly if that takes at most this many words for each. */
    MAX_WORDS_PER_ID = 8,
};

struct fps_id_remap {
    const struct fps_numeric_ids *numeric;
    uint32_t *numeric_numbers; /* by id, or by rank if `numeric_before` is set */
    uint32_t *numeric_before;  /* for each word of numeric->seen, the bits set before it */
    uint32_t *entry_numbers;
    uint32_t numeric_slots, entry_count; /* the lengths of numeric_numbers and entry_numbers */
};

/* Also fills `before`, unless it is NULL. */
static uint32_t count_numeric(const struct fps_numeric_ids *numeric, uint32_t *before)
{
    uint32_t count = 0;
    for (size_t word = 0; word <= numeric->bound / 64; word++) {
        if (numeric->seen[word] == 0)
            continue;
        if (before != NULL)
            before[word] = count;
        count += (uint32_t)__builtin_popcountll(numeric->seen[word]);
    }
    return count;
}

static inline uint32_t *number_of(const fps_id_remap *remap, uint32_t temp_id)
{
    if (temp_id >= FPS_NUMERIC_ID_LIMIT)
        return &remap->entry_numbers[temp_id - FPS_NUMERIC_ID_LIMIT];
    if (remap->numeric_before == NULL)
        return &remap->numeric_numbers[temp_id];
    uint64_t lower = remap->numeric->seen[temp_id / 64] & ((UINT64_C(1) << temp_id % 64) - 1);
    uint32_t rank = remap->numeric_before[temp_id / 64] + (uint32_t)__builtin_popcountll(lower);
    return &remap->numeric_numbers[rank];
}

struct merger {
    const fps_id_remap *remap;
    const struct fps_sortable *next;
    fps_ids *ids;
    uint32_t count;
};

static void append(struct merger *merger, struct fps_field id, uint32_t temp_id)
{
    fps_ids_append(merger->ids, id.text, id.size);
    *number_of(merger->remap, temp_id) = merger->count++;
}

/* Appends the entries that come before `limit`, or all that are left if it is NULL. */
static void append_entries(struct merger *merger, const struct fps_field *limit)
{
    for (const struct fps_dictionary_entry *entry; (entry = merger->next->entry) != NULL;
         merger->next++) {
        if (limit != NULL && fps_field_compare(fps_dictionary_entry_id(entry), *limit) > 0)
            return;
        append(merger, fps_dictionary_entry_id(entry), FPS_NUMERIC_ID_LIMIT + entry->index);
    }
}

/* Merges the numeric ids, which the bitmap has in canonical order, with the sorted entries. */
static void merge(struct merger *merger, const struct fps_numeric_ids *numeric)
{
    for (uint32_t word = 0; word <= numeric->bound / 64; word++) {
        for (uint64_t bits = numeric->seen[word]; bits != 0; bits &= bits - 1) {
            uint32_t temp_id = word * 64 + (uint32_t)__builtin_ctzll(bits);
            char digits[FPS_DECIMAL_BYTES];
            struct fps_field id = fps_field_decimal(temp_id, digits);
            append_entries(merger, &id);
            append(merger, id, temp_id);
        }
    }
    append_entries(merger, NULL);
}

static fps_ids *number_ids(fps_id_remap *remap, const struct fps_temp_ids *temp_ids,
                           uint32_t numeric_count)
{
    g_auto(fps_sorted_entries) sorted = fps_sorted_entries_of(temp_ids);
    fps_ids *ids = fps_ids_new(numeric_count + sorted.count);
    remap->entry_count = temp_ids->entry_count;
    remap->entry_numbers = g_new0(uint32_t, sorted.count);
    merge(&(struct merger){remap, sorted.at, ids, 0}, remap->numeric);
    if (sorted.new_indices == NULL)
        return ids;
    for (uint32_t index = 0; index < remap->entry_count; index++)
        sorted.new_indices[index] = remap->entry_numbers[sorted.new_indices[index]];
    g_free(remap->entry_numbers);
    remap->entry_numbers = g_steal_pointer(&sorted.new_indices);
    return ids;
}

fps_id_remap *fps_id_remap_new(fps_dictionary *dictionary, fps_ids **ids, GError **error)
{
    struct fps_temp_ids temp_ids = fps_dictionary_close(dictionary);
    const struct fps_numeric_ids *numeric = temp_ids.numeric;
    uint32_t numeric_count = count_numeric(numeric, NULL);
    if (temp_ids.entry_count > FPS_MAX_IDS - numeric_count) {
        fps_set_error(error, FPS_INVALID, "the input has over %u different ids%s", FPS_MAX_IDS,
                      temp_ids.run_count > 1 ? ", or too many for this machine's memory" : "");
        return NULL;
    }
    fps_id_remap *remap = g_new0(fps_id_remap, 1);
    remap->numeric = numeric;
    bool direct = numeric->bound / MAX_WORDS_PER_ID < numeric_count;
    remap->numeric_slots = direct ? numeric->bound + 1 : numeric_count;
    remap->numeric_numbers = g_new0(uint32_t, remap->numeric_slots);
    if (!direct) {
        remap->numeric_before = g_new0(uint32_t, numeric->bound / 64 + 1);
        count_numeric(numeric, remap->numeric_before);
    }
    *ids = number_ids(remap, &temp_ids, numeric_count);
    return remap;
}

static bool has_point_zero(const fps_ids *ids, uint32_t number)
{
    struct fps_field id = fps_ids_field(ids, number);
    return id.size > 2 && id.text[id.size - 2] == '.';
}

static bool can_drop_point_zero(const fps_ids *ids)
{
    bool has_any = false;
    for (uint32_t number = 0; number < fps_ids_count(ids); number++) {
        if (fps_id_digits(fps_ids_field(ids, number)).size == 0)
            return false;
        has_any |= has_point_zero(ids, number);
    }
    return has_any;
}

/* The first id from `number` on that has the ending, or that lacks it. */
static uint32_t next_spelled(const fps_ids *ids, uint32_t number, bool with_ending)
{
    while (number < fps_ids_count(ids) && has_point_zero(ids, number) != with_ending)
        number++;
    return number;
}

static struct fps_field digits_at(const fps_ids *ids, uint32_t number)
{
    return fps_id_digits(fps_ids_field(ids, number));
}

/* Numbers the ids by their digits, and returns how many differ. The ids with the ending are in
 * order, as are those without, so this merges the two. `firsts` gets an id for each new number. */
static uint32_t number_by_digits(const fps_ids *ids, uint32_t *numbers, uint32_t *firsts)
{
    uint32_t end = fps_ids_count(ids), count = 0;
    uint32_t plain = next_spelled(ids, 0, false), ended = next_spelled(ids, 0, true);
    for (; plain < end || ended < end; count++) {
        int order = plain == end ? 1
                    : ended == end
                        ? -1
                        : fps_field_compare(digits_at(ids, plain), digits_at(ids, ended));
        firsts[count] = order <= 0 ? plain : ended;
        if (order <= 0) {
            numbers[plain] = count;
            plain = next_spelled(ids, plain + 1, false);
        }
        if (order >= 0) {
            numbers[ended] = count;
            ended = next_spelled(ids, ended + 1, true);
        }
    }
    return count;
}

void fps_id_remap_drop_point_zero(fps_id_remap *remap, fps_ids **ids)
{
    if (remap->entry_count == 0 || !can_drop_point_zero(*ids))
        return;
    g_autoptr(fps_ids) written = *ids;
    g_autofree uint32_t *numbers = g_new0(uint32_t, fps_ids_count(written));
    g_autofree uint32_t *firsts = g_new(uint32_t, fps_ids_count(written));
    uint32_t count = number_by_digits(written, numbers, firsts);
    *ids = fps_ids_new(count);
    for (uint32_t number = 0; number < count; number++) {
        struct fps_field digits = digits_at(written, firsts[number]);
        fps_ids_append(*ids, digits.text, digits.size);
    }
    for (uint32_t slot = 0; slot < remap->numeric_slots; slot++)
        remap->numeric_numbers[slot] = numbers[remap->numeric_numbers[slot]];
    for (uint32_t entry = 0; entry < remap->entry_count; entry++)
        remap->entry_numbers[entry] = numbers[remap->entry_numbers[entry]];
}

void fps_id_remap_free(fps_id_remap *remap)
{
    g_free(remap->numeric_numbers);
    g_free(remap->numeric_before);
    g_free(remap->entry_numbers);
    g_free(remap);
}

void fps_id_remap_apply(const fps_id_remap *remap, uint32_t *temp_ids, size_t count, size_t stride)
{
    for (size_t i = 0; i < count * stride; i += stride)
        temp_ids[i] = *number_of(remap, temp_ids[i]);
}
