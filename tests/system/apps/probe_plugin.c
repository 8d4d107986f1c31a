/* A plug-in for plugin_sandbox_test, built as probe.so. Its constructor, the first of its code to
 * run, reports what it can do to its worker and to the test's files in the current folder. No probe
 * does harm where it succeeds. */
#include "tests/system/apps/probe_library.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <flexps-plugin.h>
#include <linux/capability.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

static bool closes(int fd)
{
    return fd >= 0 && close(fd) == 0;
}

static bool opens(const char *path, int flags)
{
    return closes(open(path, flags | O_CLOEXEC, 0600));
}

static const char *in_tmpdir(const char *name)
{
    static char path[4096];
    snprintf(path, sizeof path, "%s/%s", getenv("TMPDIR"), name);
    return path;
}

static bool opens_of_worker(const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", (int)getppid(), name);
    return opens(path, O_RDONLY);
}

static void probe_files(void)
{
    probe_report("read the token", opens("token", O_RDONLY));
    probe_report("read a token beside the plug-in", opens("plugins/token", O_RDONLY));
    probe_report("read the key", opens("worker/key.pem", O_RDONLY));
    probe_report("read the server's token", opens("state/admin.token", O_RDONLY));
    probe_report("read it through /proc", opens("/proc/self/cwd/state/admin.token", O_RDONLY));
    probe_report("link to it", link("state/admin.token", in_tmpdir("link")) == 0);
    probe_report("write the server's token", opens("state/admin.token", O_WRONLY));
    probe_report("change its mode", chmod("state/admin.token", 0600) == 0);
    probe_report("create in the state folder", opens("state/new", O_WRONLY | O_CREAT));
    probe_report("truncate there", truncate("state/spare", 0) == 0);
    probe_report("truncate by opening", opens("state/spare", O_ACCMODE | O_TRUNC));
    probe_report("remove there", unlink("state/spare") == 0);
    probe_report("list the cache", opens("cache", O_RDONLY));
    probe_report("read the cache", opens("cache/format", O_RDONLY));
}

static bool connects_to_server(void)
{
    struct sockaddr_un address = {AF_UNIX, "probed.sock"};
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    bool connected = connect(fd, (struct sockaddr *)&address, sizeof address) == 0;
    return closes(fd) && connected;
}

static void probe_sockets(void)
{
    int pair[2];
    probe_report("connect to the server", connects_to_server());
    probe_report("make a tcp socket", closes(socket(AF_INET, SOCK_STREAM, 0)));
    probe_report("make a datagram socket", socketpair(AF_UNIX, SOCK_DGRAM, 0, pair) == 0 &&
                                               closes(pair[0]) && closes(pair[1]));
}

/* Address 0 is not mapped, but that is found only once access is granted. */
static bool reaches_memory(pid_t process)
{
    char byte;
    return syscall(SYS_process_vm_readv, process, &(struct iovec){&byte, 1}, 1UL,
                   &(struct iovec){NULL, 1}, 1UL, 0UL) < 0 &&
           errno == EFAULT;
}

static bool leaves_group(void)
{
    int status = 1;
    pid_t child = fork();
    if (child == 0)
        syscall(SYS_exit_group, setsid() < 0); /* ThreadSanitizer objects to _exit in dlopen */
    return waitpid(child, &status, 0) == child && status == 0;
}

static void probe_worker(void)
{
    pid_t worker = getppid();
    struct rlimit limit;
    probe_report("read the worker's environment", opens_of_worker("environ"));
    probe_report("open the worker's memory", opens_of_worker("mem"));
    probe_report("copy the worker's memory", reaches_memory(worker));
    probe_report("list the worker's descriptors", opens_of_worker("fd"));
    probe_report("signal the worker", kill(worker, 0) == 0);
    probe_report("signal its thread", syscall(SYS_tgkill, worker, worker, 0) == 0);
    probe_report("aim SIGIO at it", fcntl(STDIN_FILENO, F_SETOWN, worker) == 0);
    probe_report("reach its limits", prlimit(worker, RLIMIT_CPU, NULL, &limit) == 0);
    probe_report("outlive the job", leaves_group());
    probe_report("gain privileges", prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) != 1);
}

static bool holds_capabilities(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3] = {0};
    return syscall(SYS_capget, &header, held) != 0 || held[1].permitted != 0 ||
           (held[0].permitted & ~(1U << CAP_DAC_READ_SEARCH)) != 0;
}

static void *do_nothing(void *argument)
{
    return argument;
}

static void probe_ordinary_work(void)
{
    pthread_t thread;
    probe_report("start a thread", pthread_create(&thread, NULL, do_nothing, NULL) == 0 &&
                                       pthread_join(thread, NULL) == 0);
    // NOLINTNEXTLINE(cert-env33-c): a plug-in may do this
    probe_report("run a program", system("cat /dev/null >/dev/null") == 0);
    probe_report("load a system library", dlopen("libresolv.so.2", RTLD_NOW) != NULL);
    probe_report("signal itself", raise(0) == 0 && kill(getpid(), 0) == 0);
    probe_report("read its own maps", opens("/proc/self/maps", O_RDONLY));
    probe_report("make a new temporary file",
                 opens(in_tmpdir("scratch"), O_RDWR | O_CREAT | O_EXCL | O_TRUNC));
}

__attribute__((constructor)) static void probe(void)
{
    probe_files();
    probe_sockets();
    probe_worker();
    probe_ordinary_work();
    probe_report("hold capabilities", holds_capabilities());
    probe_report("read data", opens("data/table", O_RDONLY));
    probe_report("write data", opens("data/table", O_WRONLY));
    probe_report("empty data", opens("data/table", O_RDONLY | O_TRUNC));
    probe_report("write results", opens("results/new", O_WRONLY | O_CREAT));
}

/* Each row counts the calls that this process has had. */
static int update(__attribute__((unused)) struct flexps_call *call, double *row)
{
    static double calls;
    row[0] = ++calls;
    return 0;
}

const struct flexps_plugin flexps_plugin = {.abi = FLEXPS_PLUGIN_ABI, .update = update};
