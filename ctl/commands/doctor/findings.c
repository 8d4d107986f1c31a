#include "ctl/commands/doctor/findings.h"

const char *const fps_severity_names[] = {"ok", "warning", "problem"};

bool fps_doctor_add_finding(struct fps_doctor_subject subject, const char *check,
                            enum fps_severity severity, const char *fix, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *name = g_strconcat(subject.name, " ", check, NULL);
    json_array_append_new(subject.findings,
                          json_pack("{ss ss so so so}", "check", name, "state",
                                    fps_severity_names[severity], "found", fps_json_text(text),
                                    "problem",
                                    fps_json_text(severity != FPS_CHECK_OK ? text : NULL), "fix",
                                    fps_json_text(fix)));
    return severity != FPS_CHECK_PROBLEM;
}
