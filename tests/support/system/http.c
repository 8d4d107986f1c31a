#include "tests/support/system/http.h"

#include <arpa/inet.h>
#include <unistd.h>

uint16_t http_port(struct command *server)
{
    command_await_text(server, "http://127.0.0.1:");
    return (uint16_t)g_ascii_strtoull(strstr(test_read(server->err_path), "http://127.0.0.1:") +
                                          strlen("http://127.0.0.1:"),
                                      NULL, 10);
}

int http_dial(uint16_t port)
{
    struct sockaddr_in address = {AF_INET, htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    ck_assert_int_eq(connect(fd, (struct sockaddr *)&address, sizeof address), 0);
    return fd;
}

const char *http_get(uint16_t port, const char *path)
{
    int fd = http_dial(port);
    const char *request =
        test_format("GET %s HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n", path);
    ck_assert_int_eq(write(fd, request, strlen(request)), (ssize_t)strlen(request));
    g_autoptr(GString) reply = g_string_new(NULL);
    char chunk[4096];
    for (ssize_t got; (got = read(fd, chunk, sizeof chunk)) > 0;)
        g_string_append_len(reply, chunk, got);
    close(fd);
    return test_format("%s", reply->str);
}

const char *http_body(uint16_t port, const char *path)
{
    const char *gap = strstr(http_get(port, path), "\r\n\r\n");
    ck_assert_ptr_nonnull(gap);
    return gap + strlen("\r\n\r\n");
}
