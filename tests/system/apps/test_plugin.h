/* The values of the test plug-in's param `fault`. */
#pragma once

enum plugin_fault {
    FAULT_NONE,
    FAULT_CRASH,
    FAULT_EXIT,
    FAULT_WRITE,
    FAULT_NAN,
    FAULT_METRIC,
    FAULT_ERROR,
    FAULT_ERROR_AND_HANG,
    FAULT_HANG,
    /* Without the sandbox; from iteration 2 on, unless the current folder has the file "mended". */
    FAULT_KILL_WORKER,
};
