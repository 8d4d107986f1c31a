/* Reads every file of a format whose columns have roles, such as edges, ratings and documents. */
#pragma once

#include "common/input/detect/roles.h"
#include "common/input/reader/reader.h"

struct fps_role_handler {
    struct fps_batch_handler batches; /* a batch has a column for each role, in their order */
    /* Optional. Called before each file's records; may change the requests and the layout. */
    bool (*begin_file)(void *context, fps_head *head, struct fps_column_request *requests,
                       GError **error);
    void *context;
};

bool fps_roles_read(fps_reader *reader, const struct fps_format_spec *spec,
                    const struct fps_role_handler *handler, GError **error);
