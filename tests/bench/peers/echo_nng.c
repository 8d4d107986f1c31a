/* Raw nng round trips of 64 bytes between two processes.
 * Usage: echo_nng serve URL | echo_nng time URL, which prints the mean seconds of a trip. */
#include "common/base/clock.h"

#include <nng/nng.h>
#include <nng/protocol/reqrep0/rep.h>
#include <nng/protocol/reqrep0/req.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    WARM_UP_TRIPS = 200,
    TIMED_TRIPS = 5000,
    MESSAGE_BYTES = 64,
};

static int serve(const char *url)
{
    nng_socket socket;
    nng_msg *message;
    int result = nng_rep0_open(&socket) || nng_listen(socket, url, NULL, 0);
    while (result == 0)
        result = nng_recvmsg(socket, &message, 0) || nng_sendmsg(socket, message, 0);
    return EXIT_FAILURE;
}

static int time_trips(const char *url)
{
    nng_socket socket;
    nng_msg *message;
    int result = nng_req0_open(&socket) || nng_socket_set_ms(socket, NNG_OPT_RECONNMINT, 10) ||
                 nng_dial(socket, url, NULL, NNG_FLAG_NONBLOCK) ||
                 nng_msg_alloc(&message, MESSAGE_BYTES);
    double began = 0;
    for (int trip = -WARM_UP_TRIPS; result == 0 && trip < TIMED_TRIPS; trip++) {
        if (trip == 0)
            began = fps_wall_seconds();
        result = nng_sendmsg(socket, message, 0) || nng_recvmsg(socket, &message, 0);
    }
    printf("Trip: %.9f\n", (fps_wall_seconds() - began) / TIMED_TRIPS);
    return result == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return EXIT_FAILURE;
    return strcmp(argv[1], "serve") == 0 ? serve(argv[2]) : time_trips(argv[2]);
}
