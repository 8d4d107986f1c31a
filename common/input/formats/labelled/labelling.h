/* How the labels of records are read: not at all, as classes, or as regression targets. */
#pragma once

enum fps_labelling {
    FPS_LABELS_IGNORED, /* and they may be absent */
    FPS_LABELS_CLASSES,
    FPS_LABELS_NUMBERS,
};
