#include "tests/support/data/memory_jobs.h"

#include <glib.h>

#define FEW_RECORDS "table --records 128"
#define SPARSE "table --records 8000 --features 1000000 --nonzeros 50 --classes 8"
#define WIDE "table --records 4000 --features 2000"
#define MLP(width, more)                                                                           \
    "'app': 'mlp', 'iterations': 3, 'units': 4, 'params': {'hidden': [" #width ", " #width         \
    "]" more "}"

const struct memory_job memory_app_jobs[] = {
    {"pagerank", "graph --scale 22 --degree 1 --directed", "'app': 'pagerank', 'iterations': 4",
     .format = NULL},
    {"forecast", "series --records 600",
     "'app': 'forecast', 'iterations': 1, 'params': {'hidden': 128, 'lags': 400}", .format = "csv"},
    {"plug-in", "graph --scale 16 --degree 1",
     "'app': 'plugin', 'iterations': 2, 'params': {'name': 'medoid', 'width': 256}",
     .format = NULL},
    {0},
};

const struct memory_job memory_factor_jobs[] = {
    {"mf", "ratings --users 100000 --items 2000 --ratings 200000",
     "'app': 'mf', 'iterations': 2, 'params': {'rank': 63}", .format = NULL},
    {"implicit mf", "ratings --users 100000 --items 2000 --ratings 200000",
     "'app': 'mf', 'iterations': 2, 'params': {'rank': 47, 'implicit': true}", .format = NULL},
    {"lda", "corpus --documents 30000 --words 50000 --length 250",
     "'app': 'lda', 'iterations': 2, 'params': {'topics': 50}", .format = NULL},
    {0},
};

const struct memory_job memory_learner_jobs[] = {
    {"mlp [2000, 2000]", FEW_RECORDS, MLP(2000, ), .format = "csv"},
    {"mlp, topk", FEW_RECORDS, MLP(1600, ) ", 'compress': {'method': 'topk'}", .format = "csv"},
    {"mlp at a site", FEW_RECORDS,
     "'app': 'mlp', 'iterations': 3, 'params': {'hidden': [2000, 2000]}", .is_federated = true,
     .format = "csv"},
    {"linear, lbfgs", SPARSE, "'app': 'linear', 'iterations': 20, 'params': {'solver': 'lbfgs'}",
     .format = "libsvm"},
    {"linear, exact", WIDE, "'app': 'linear', 'params': {'solver': 'exact', 'loss': 'squared'}",
     .format = "csv"},
    {"linear, lazy", "table --records 30000 --features 10000000 --nonzeros 50 --classes 4",
     "'app': 'linear', 'iterations': 1, 'params': {'solver': 'sgd'}", .format = "libsvm"},
    {"kmeans", SPARSE, "'app': 'kmeans', 'iterations': 2, 'params': {'clusters': 16}",
     .format = "libsvm"},
    {"bayes", "table --records 4000 --features 1000000 --nonzeros 50 --classes 32",
     "'app': 'bayes', 'pipeline': [{'op': 'relu'}]", .format = "libsvm"},
    {"pipeline, cached", "table --records 16000 --features 200",
     "'app': 'linear', 'iterations': 5, 'pipeline': [{'op': 'cosine', 'features': 1000}]",
     .format = "csv"},
    {0},
};

const struct memory_job memory_further_jobs[] = {
    {"mlp [3000, 3000]", FEW_RECORDS, MLP(3000, ), .format = "csv"},
    {"mlp [4500, 4500]", FEW_RECORDS, MLP(4500, ), .format = "csv"},
    {"mlp, sgd, fp16", FEW_RECORDS,
     MLP(3000, ", 'optimizer': 'sgd'") ", 'compress': {'method': 'fp16'}", .format = "csv"},
    {"mlp, adagrad, qsgd", FEW_RECORDS,
     MLP(3000, ", 'optimizer': 'adagrad'") ", 'compress': {'method': 'qsgd'}", .format = "csv"},
    {"mlp, proximal", FEW_RECORDS, MLP(3000, ", 'proximal': 0.1"), .format = "csv"},
    {"mlp, async", FEW_RECORDS, MLP(3000, ) ", 'sync': {'mode': 'async'}", .format = "csv"},
    {"linear, ftrl, lazy", "table --records 100000 --features 10000000 --nonzeros 50",
     "'app': 'linear', 'iterations': 2, 'params': {'optimizer': 'ftrl'}", .format = "libsvm"},
    {"linear, block", "table --records 1000 --features 8000",
     "'app': 'linear', 'iterations': 3, 'params': {'solver': 'block', 'block': 2048, 'loss': "
     "'squared'}",
     .format = "csv"},
    {"lda, 1,000 topics", "corpus --documents 40000 --words 50000",
     "'app': 'lda', 'iterations': 2, 'params': {'topics': 1000}", .format = NULL},
    {"pca, exact", WIDE,
     "'app': 'linear', 'iterations': 3, 'pipeline': [{'op': 'pca', 'method': 'exact'}]",
     .format = "csv"},
    {"pca, randomized", SPARSE,
     "'app': 'linear', 'iterations': 3, 'pipeline': [{'op': 'pca', 'method': 'randomized', "
     "'components': 20, 'passes': 2}]",
     .format = "libsvm"},
    {"convolve", "table --records 8000 --features 784",
     "'app': 'linear', 'iterations': 3, 'pipeline': [{'op': 'convolve', 'filters': 64, 'size': 5, "
     "'shape': [28, 28]}, {'op': 'relu'}, {'op': 'pool'}]",
     .format = "csv"},
    {0},
};

char *memory_job_text(const struct memory_job *job)
{
    g_autofree char *format =
        job->format != NULL ? g_strdup_printf(", 'format': '%s'", job->format) : g_strdup("");
    char *text = g_strdup_printf(
        "{%s, 'checkpoint_seconds': 0.01, 'input': {%s%s}}", job->members,
        job->is_federated ? "'dataset': 'data'" : "'path': '" MEMORY_JOB_INPUT "'", format);
    return g_strdelimit(text, "'", '"');
}

size_t memory_job_count(const struct memory_job *jobs)
{
    size_t count = 0;
    while (jobs[count].name != NULL)
        count++;
    return count;
}
