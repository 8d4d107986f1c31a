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

struct tally {
    double label, weight;
    int used;
};

/* Adds weight to a label's slot, in a hash table that always has a free slot. */
static void vote(struct tally *tallies, size_t places, double label, double weight)
{
    size_t i = (size_t)(uint32_t)((uint64_t)(int64_t)label * 2654435761U) * places >> 32;
    while (tallies[i].used && tallies[i].label != label)
        i = i + 1 < places ? i + 1 : 0;
    tallies[i] = (struct tally){label, tallies[i].weight + weight, 1};
}

static int update(struct flexps_call *call, double *row)
{
    size_t places = 2 * call->record_count + 2;
    struct tally *tallies = calloc(places, sizeof *tallies), best = {row[0], 0, 1};
    if (tallies == NULL)
        return flexps_fail(call, "no memory for %zu votes", call->record_count);
    vote(tallies, places, row[0], call->params[0]);
    for (size_t i = 0; i < call->record_count; i++)
        vote(tallies, places, flexps_row(call, call->records[i].other)[0], call->records[i].weight);
    for (const struct tally *t = tallies; t < tallies + places; t++)
        if (t->weight > best.weight ||
            (t->weight > 0 && t->weight == best.weight && t->label < best.label))
            best = *t;
    free(tallies);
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
