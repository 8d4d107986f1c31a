#include "tests/support/system/stream_source.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

struct stream_source stream_source_new(const char *params, bool is_pipe)
{
    struct stream_source source = {series_generate(RECORDS, FPS_DRIFT_NONE), .sent = HISTORY};
    series_split(source.lines, HISTORY);
    test_write(
        "job.json",
        series_job("", test_format(", 'iterations': 2, 'params': {" SMALL_PARAMS "%s}", params)));
    ck_assert(!is_pipe || mkfifo("live.csv", 0600) == 0);
    source.fd = open("live.csv", O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    return source;
}

void stream_source_write(const struct stream_source *source, const char *text)
{
    ck_assert_int_eq(write(source->fd, text, strlen(text)), (ssize_t)strlen(text));
}

const char *stream_source_next_line(const struct stream_source *source)
{
    char line[256];
    AWAIT((clearerr(source->printed), fgets(line, sizeof line, source->printed) != NULL));
    return test_format("%s", g_strchomp(line));
}

void stream_source_attach(struct stream_source *source, struct command *stream)
{
    g_clear_pointer(&source->printed, fclose);
    source->stream = stream;
    source->printed = fopen(stream->out_path, "re");
    ck_assert_str_eq(stream_source_next_line(source), "time\tbatch\tspeed\tweight\thybrid\tage");
}

const char *stream_source_send(struct stream_source *source, size_t count)
{
    ck_assert_uint_lt(source->sent + count, RECORDS);
    stream_source_write(source,
                        series_join(source->lines, 1 + source->sent, 1 + source->sent + count));
    const char *line = NULL;
    for (size_t i = 0; i < count; i++) {
        line = stream_source_next_line(source);
        ck_assert_str_eq(series_field(line, TIME),
                         test_format("%.19s", source->lines[1 + ++source->sent]));
    }
    return line;
}

const char *stream_source_await_model(struct stream_source *source)
{
    const char *line = NULL;
    for (gulong pause_us = 1000;; pause_us = MIN(2 * pause_us, 100000)) {
        if (series_number(line = stream_source_send(source, 1), AGE) < WINDOW)
            return line;
        g_usleep(pause_us);
    }
}
