/* Label propagation, which finds communities. Each vertex starts with its own index as its label,
 * and takes the label with the most weight among its neighbours; the lowest wins a tie. Its own
 * label gets a vote of `inertia`, without which two neighbours would swap labels for ever. */
#include <flexps-plugin.h>
#include <stdlib.h>

static int init(struct flexps_call *call, double *row)
{
    row[0] = call->index;
    return 0;
}

struct vote {
    double label, weight;
};

static int by_label(const void *left, const void *right)
{
    const struct vote *a = left, *b = right;
    if (a->label != b->label)
        return a->label < b->label ? -1 : 1;
    return (a->weight > b->weight) - (a->weight < b->weight);
}

static int update(struct flexps_call *call, double *row)
{
    size_t count = call->record_count + 1;
    struct vote *votes = malloc(count * sizeof *votes);
    if (votes == NULL)
        return flexps_fail(call, "no memory for %zu votes", count);
    votes[0] = (struct vote){row[0], call->params[0]};
    for (size_t i = 1; i < count; i++) {
        struct flexps_record record = call->records[i - 1];
        votes[i] = (struct vote){flexps_row(call, record.other)[0], record.weight};
    }
    qsort(votes, count, sizeof *votes, by_label);

    struct vote best = {row[0], 0};
    for (size_t i = 0; i < count; i++) {
        if (i > 0 && votes[i].label == votes[i - 1].label)
            votes[i].weight += votes[i - 1].weight;
        if (votes[i].weight > best.weight)
            best = votes[i];
    }
    free(votes);
    call->metrics[0] = best.label != row[0];
    row[0] = best.label;
    return 0;
}

const struct flexps_plugin flexps_plugin = {
    .abi = FLEXPS_PLUGIN_ABI,
    .width = 1,
    .init = init,
    .update = update,
    .params = {{"inertia", .fallback = 1, .least = 0, .most = 1e9}},
    .metrics = {"changed"},
};
