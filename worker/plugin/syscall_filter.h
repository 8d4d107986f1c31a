/* The seccomp filter of a plug-in's sandbox: a list of the system calls that it may make. Any other
 * fails with EPERM. The list relies on Landlock to bound the calls that open files or trace. */
#pragma once

#include "common/base/error.h"

/* Unless Landlock has `scoped_signals` to the sandbox, they may go only to the calling process and
 * its group. */
bool fps_syscall_filter_load(bool scoped_signals, GError **error);
