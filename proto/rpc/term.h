/* A coordinator's term: how many times its state folder has been promoted. Of two coordinators of
 * one cluster, that with the higher term is the valid one. Clients that know both addresses carry
 * the term from one to the other, and a coordinator that is shown a higher term stops for good. */
#pragma once

#include "proto/rpc/client.h"

/* Reads the file `term`. Without one, the term is 0. */
bool fps_term_read(const char *state_dir, uint64_t *term, GError **error);

/* As fps_term_read, but fails with FPS_CONFLICT if the folder has been fenced. */
bool fps_term_read_valid(const char *state_dir, uint64_t *term, GError **error);

/* Gives the folder a term above any that it knows of. */
bool fps_term_raise(const char *state_dir, uint64_t *term, GError **error);

/* Records that another folder has the `newer` term. */
bool fps_term_fence(const char *state_dir, uint64_t newer, GError **error);

/* The term with its proof. Only the administrator's token can make that, so a user can pass a term
 * on but cannot invent one. */
struct fps_signed_term fps_term_sign(uint64_t term, const struct fps_token *admin);

/* Asks for a coordinator's term, and shows it `ours`, which may be zeros. */
bool fps_client_term(fps_client *client, struct fps_signed_term ours, uint64_t *theirs,
                     GError **error);
