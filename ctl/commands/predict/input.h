/* Chooses the input settings with which `predict` reads a file. */
#pragma once

#include "apps/api/job.h"

struct fps_predict_input {
    /* The sections `input` to try in turn: with the training file's separator and header, and then
     * with detected ones. The second is NULL if it would be the same. */
    json_t *settings[2];
    char *advice; /* for when the file's first line fits neither; or NULL */
};

/* `overrides` are the values of --set, which the caller applies to the result; it may be NULL. */
void fps_predict_input_choose(struct fps_predict_input *input, const fps_job *trained,
                              const fps_source *source, char *const *overrides);

void fps_predict_input_clear(struct fps_predict_input *input);
typedef struct fps_predict_input fps_predict_input;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fps_predict_input, fps_predict_input_clear)
