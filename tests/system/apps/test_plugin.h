/* The values of the trial plug-in's param `fault`. */
#pragma once

enum trial_fault {
    TRIAL_NONE,
    TRIAL_CRASH,
    TRIAL_EXIT,
    TRIAL_WRITE,
    TRIAL_NAN,
    TRIAL_METRIC,
    TRIAL_REFUSE,
    TRIAL_REFUSE_BESIDE_HANG,
    TRIAL_HANG,
};
