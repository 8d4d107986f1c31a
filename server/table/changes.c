#include "server/table/changes.h"

enum {
    MIN_LIMIT = 8,
    LIMIT_DIVISOR = 4,
};

static size_t limit_for(size_t rows)
{
    return MAX(rows / LIMIT_DIVISOR, MIN_LIMIT);
}

void fps_changes_clear(struct fps_changes *changes)
{
    fps_list_clear(changes->rows);
    fps_list_clear(changes->removals);
    fps_list_clear(changes->seen);
}

void fps_changes_add_all(struct fps_changes *changes, uint64_t version)
{
    fps_changes_clear(changes);
    changes->horizon = changes->latest = version;
}

/* An entry has only the low bits of its version. */
static uint64_t version_of(const struct fps_changes *changes, size_t index)
{
    return changes->latest - (uint32_t)(changes->latest - changes->rows.at[index].version);
}

static size_t first_since(const struct fps_changes *changes, uint64_t since)
{
    size_t first = changes->rows.count;
    while (first > 0 && version_of(changes, first - 1) >= since)
        first--;
    return first;
}

/* Keeps only the last entry of each row, among those from `first` on. */
static void deduplicate(struct fps_changes *changes, size_t first)
{
    struct fps_change *entries = changes->rows.at;
    uint64_t *seen = changes->seen.at;
    size_t count = changes->rows.count, kept = count;
    if (first == count)
        return;
    for (size_t i = count; i-- > first;) {
        struct fps_change entry = entries[i];
        uint64_t before = seen[entry.row / 64];
        seen[entry.row / 64] |= UINT64_C(1) << entry.row % 64;
        entries[kept - 1] = entry;
        kept -= seen[entry.row / 64] != before;
    }
    for (size_t i = kept; i < count; i++)
        seen[entries[i].row / 64] = 0;
    memmove(entries + first, entries + kept, (count - kept) * sizeof *entries);
    changes->rows.count -= kept - first;
}

static void shorten(struct fps_changes *changes, size_t max)
{
    deduplicate(changes, 0);
    if (changes->rows.count <= max)
        return;
    changes->horizon = version_of(changes, changes->rows.count - max - 1);
    size_t first = first_since(changes, changes->horizon + 1);
    changes->rows.count -= first;
    memmove(changes->rows.at, changes->rows.at + first,
            changes->rows.count * sizeof(struct fps_change));
    if (changes->horizon == changes->latest)
        fps_changes_clear(changes);
}

bool fps_changes_begin(struct fps_changes *changes, uint64_t version)
{
    changes->latest = version;
    return changes->horizon < version;
}

void fps_changes_add(struct fps_changes *changes, uint64_t version, struct fps_selection changed,
                     size_t rows)
{
    if (changed.rows == NULL && changed.count > MIN(limit_for(rows), rows / 2))
        fps_changes_add_all(changes, version);
    if (!fps_changes_begin(changes, version))
        return;
    size_t words = rows / 64 + 1, missing = words - MIN(words, changes->seen.count);
    (void)fps_list_extend(changes->seen, missing);
    struct fps_change *added = fps_list_extend(changes->rows, changed.count);
    for (size_t i = 0; i < changed.count; i++)
        added[i] = (struct fps_change){(uint32_t)fps_selected(changed, i), (uint32_t)version};
    if (changes->rows.count > limit_for(rows))
        shorten(changes, limit_for(rows) / 2);
}

void fps_changes_add_removal(struct fps_changes *changes, uint64_t version, uint64_t key,
                             size_t rows)
{
    if (changes->removals.count >= limit_for(rows))
        fps_changes_add_all(changes, version);
    else if (fps_changes_begin(changes, version))
        *fps_list_add(changes->removals) = (struct fps_removal){key, version};
}

uint32_t *fps_changes_rows(struct fps_changes *changes, uint64_t since, size_t rows, size_t *count)
{
    size_t first = first_since(changes, since);
    deduplicate(changes, first);
    uint32_t *numbers = g_new(uint32_t, changes->rows.count - first + 1);
    *count = 0;
    for (size_t i = first; i < changes->rows.count; i++)
        if (changes->rows.at[i].row < rows)
            numbers[(*count)++] = changes->rows.at[i].row;
    return numbers;
}
