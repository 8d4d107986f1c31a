/* Requests to what a server serves with "metrics": "127.0.0.1:0". */
#pragma once

#include "tests/support/system/command.h"

/* Waits until the server has said which port it has. */
uint16_t http_port(struct command *server);

/* A socket that is connected to this port on loopback. */
int http_dial(uint16_t port);

/* The whole reply, with its head, and its body alone. */
const char *http_get(uint16_t port, const char *path);
const char *http_body(uint16_t port, const char *path);
