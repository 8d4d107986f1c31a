#include "proto/rpc/term.h"

#include <inttypes.h>

struct term_file {
    uint64_t term, fenced_by; /* the second is 0 unless a higher term is known */
};

/* One line: the format's version, both numbers, and a checksum of those. */
static char *text_of(struct term_file file)
{
    g_autofree char *numbers = g_strdup_printf("1 %" PRIu64 " %" PRIu64, file.term, file.fenced_by);
    struct fps_digest digest = fps_digest_of(numbers, strlen(numbers));
    struct fps_digest_text checksum = fps_digest_text(&digest);
    return g_strdup_printf("%s %.16s\n", numbers, checksum.hex);
}

static bool read_file(const char *state_dir, struct term_file *file, GError **error)
{
    g_autofree char *path = g_build_filename(state_dir, "term", NULL);
    g_autofree char *text = NULL;
    *file = (struct term_file){0};
    if (!g_file_test(path, G_FILE_TEST_EXISTS))
        return true;
    if (!g_file_get_contents(path, &text, NULL, error))
        return false;
    char *rest = text;
    uint64_t version = g_ascii_strtoull(rest, &rest, 10);
    file->term = g_ascii_strtoull(rest, &rest, 10);
    file->fenced_by = g_ascii_strtoull(rest, &rest, 10);
    g_autofree char *expected = text_of(*file);
    return strcmp(text, expected) == 0 ||
           fps_fail(error, FPS_FAILED, "%s is damaged%s; restore it from a backup", path,
                    version > 1 ? ", or from a newer flexps" : "");
}

static bool write_file(const char *state_dir, struct term_file file, GError **error)
{
    g_autofree char *path = g_build_filename(state_dir, "term", NULL);
    g_autofree char *text = text_of(file);
    return g_file_set_contents_full(
        path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE, 0600, error);
}

bool fps_term_read(const char *state_dir, uint64_t *term, GError **error)
{
    struct term_file file;
    bool ok = read_file(state_dir, &file, error);
    *term = file.term;
    return ok;
}

bool fps_term_read_valid(const char *state_dir, uint64_t *term, GError **error)
{
    struct term_file file;
    if (!read_file(state_dir, &file, error))
        return false;
    *term = file.term;
    return file.fenced_by == 0 ||
           fps_fail(error, FPS_CONFLICT,
                    "%s has been replaced by a promoted standby (term %" PRIu64
                    "), so it may not serve again; move it away, and make this host a standby "
                    "with flexpsctl backup --follow",
                    state_dir, file.fenced_by);
}

bool fps_term_raise(const char *state_dir, uint64_t *term, GError **error)
{
    struct term_file file;
    if (!read_file(state_dir, &file, error))
        return false;
    *term = MAX(file.term, file.fenced_by) + 1;
    return write_file(state_dir, (struct term_file){.term = *term}, error);
}

bool fps_term_fence(const char *state_dir, uint64_t newer, GError **error)
{
    struct term_file file;
    return read_file(state_dir, &file, error) &&
           write_file(state_dir, (struct term_file){file.term, newer}, error);
}

struct fps_signed_term fps_term_sign(uint64_t term, const struct fps_token *admin)
{
    g_autofree char *text = g_strdup_printf("flexps term %" PRIu64, term);
    struct fps_signed_term signed_term = {.number = term};
    crypto_auth_hmacsha256(signed_term.proof.bytes, (const uint8_t *)text, strlen(text),
                           admin->key.bytes);
    return signed_term;
}

bool fps_client_term(fps_client *client, struct fps_signed_term ours, uint64_t *theirs,
                     GError **error)
{
    struct fps_signed_term reply = {0};
    bool ok = fps_client_call(client, FPS_SERVER_TERM, &ours, &reply, FPS_QUICK_MS, error);
    *theirs = reply.number;
    return ok;
}
