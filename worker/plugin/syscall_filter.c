#include "worker/plugin/syscall_filter.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <unistd.h>

/* Missing on purpose, besides sockets and all that takes privileges:
 * - chmod, chown, utimes, truncate, extended attributes and inotify, which Landlock lets through;
 * - setsid and setpgid, by which a process would outlive its job;
 * - io_uring, keyrings, message queues and System V IPC. */
static const char allowed_calls[] =
    /* Memory */
    "brk get_mempolicy madvise mbind membarrier memfd_create mincore mlock mlock2 mlockall mmap "
    "mmap2 mprotect mremap msync munlock munlockall munmap set_mempolicy "
    /* Descriptors */
    "_llseek _newselect close close_range copy_file_range dup dup2 dup3 epoll_create epoll_create1 "
    "epoll_ctl epoll_pwait epoll_pwait2 epoll_wait eventfd eventfd2 fadvise64 fadvise64_64 "
    "fallocate fdatasync flock fsync ftruncate ftruncate64 lseek pipe pipe2 poll ppoll "
    "ppoll_time64 pread64 preadv preadv2 pselect6 pselect6_time64 pwrite64 pwritev pwritev2 read "
    "readahead readv recvfrom recvmsg select sendfile sendfile64 sendmsg sendto shutdown write "
    "writev "
    /* Files */
    "access chdir creat faccessat faccessat2 fchdir fstat fstat64 fstatat64 fstatfs fstatfs64 "
    "getcwd getdents getdents64 link linkat lstat lstat64 mkdir mkdirat newfstatat readlink "
    "readlinkat rename renameat renameat2 rmdir stat stat64 statfs statfs64 statx umask unlink "
    "unlinkat "
    /* Threads and processes */
    "arch_prctl cacheflush capget execve execveat exit exit_group fork futex futex_time64 "
    "futex_waitv getcpu getegid getegid32 geteuid geteuid32 getgid getgid32 getgroups getgroups32 "
    "getpgid getpgrp getpid getppid getpriority getrandom getresgid getresgid32 getresuid "
    "getresuid32 getrlimit getrusage getsid gettid getuid getuid32 prctl rseq "
    "sched_get_priority_max sched_get_priority_min sched_getaffinity sched_getattr sched_getparam "
    "sched_getscheduler sched_setaffinity sched_yield set_robust_list set_thread_area "
    "set_tid_address set_tls setrlimit sysinfo ugetrlimit uname vfork wait4 waitid waitpid "
    /* Its own signals, and time */
    "alarm clock_getres clock_getres_time64 clock_gettime clock_gettime64 clock_nanosleep "
    "clock_nanosleep_time64 getitimer gettimeofday nanosleep pause restart_syscall rt_sigaction "
    "rt_sigpending rt_sigprocmask rt_sigreturn rt_sigsuspend rt_sigtimedwait "
    "rt_sigtimedwait_time64 setitimer sigaltstack signalfd4 sigreturn time timer_create "
    "timer_delete timer_getoverrun timer_gettime timer_gettime64 timer_settime timer_settime64 "
    "timerfd_create timerfd_gettime timerfd_gettime64 timerfd_settime timerfd_settime64 times";

enum {
    /* These would make the new process the worker's child, or give it namespaces. */
    DENIED_CLONE_FLAGS = CLONE_PARENT | CLONE_NEWCGROUP | CLONE_NEWIPC | CLONE_NEWNET |
                         CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWUSER | CLONE_NEWUTS,
    SOCKET_TYPE_MASK = 0xf,
};

struct filter {
    scmp_filter_ctx context;
    int status; /* of the first step that failed */
};

static void add_rule(struct filter *filter, uint32_t action, int call,
                     const struct scmp_arg_cmp *condition)
{
    /* An older libseccomp may not know a call, which then stays denied. */
    if (filter->status == 0 && call != __NR_SCMP_ERROR)
        filter->status =
            seccomp_rule_add_array(filter->context, action, call, condition != NULL, condition);
}

static void allow_all(struct filter *filter, const char *names)
{
    g_auto(GStrv) calls = g_strsplit(names, " ", -1);
    for (char **call = calls; *call != NULL; call++)
        add_rule(filter, SCMP_ACT_ALLOW, seccomp_syscall_resolve_name(*call), NULL);
}

static void allow_if(struct filter *filter, int call, unsigned argument, uint32_t mask,
                     uint32_t value)
{
    add_rule(filter, SCMP_ACT_ALLOW, call,
             &(struct scmp_arg_cmp){argument, SCMP_CMP_MASKED_EQ, mask, value});
}

/* Before its version 3, Landlock lets O_TRUNC empty a file that is not opened for writing. */
static void allow_open(struct filter *filter, int call, unsigned flags_argument)
{
    allow_if(filter, call, flags_argument, O_ACCMODE | O_TRUNC, O_RDONLY);
    allow_if(filter, call, flags_argument, O_ACCMODE, O_WRONLY);
    allow_if(filter, call, flags_argument, O_ACCMODE, O_RDWR);
}

/* Not F_SETOWN or FIOSETOWN, which would aim SIGIO at another process. */
static void allow_descriptor_commands(struct filter *filter)
{
    static const uint32_t of_fcntl[] = {
        F_DUPFD, F_DUPFD_CLOEXEC, F_GETFD,     F_SETFD,     F_GETFL,      F_SETFL,     F_GETLK,
        F_SETLK, F_SETLKW,        F_OFD_GETLK, F_OFD_SETLK, F_OFD_SETLKW, F_ADD_SEALS, F_GET_SEALS};
    static const uint32_t of_ioctl[] = {TCGETS, TIOCGWINSZ, FIONREAD, FIONBIO, FIOCLEX, FIONCLEX};
    for (size_t i = 0; i < G_N_ELEMENTS(of_fcntl); i++) {
        allow_if(filter, SCMP_SYS(fcntl), 1, UINT32_MAX, of_fcntl[i]);
        allow_if(filter, SCMP_SYS(fcntl64), 1, UINT32_MAX, of_fcntl[i]);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(of_ioctl); i++)
        allow_if(filter, SCMP_SYS(ioctl), 1, UINT32_MAX, of_ioctl[i]);
}

static void allow_own_signals(struct filter *filter)
{
    const int calls[] = {SCMP_SYS(kill), SCMP_SYS(tgkill), SCMP_SYS(rt_sigqueueinfo),
                         SCMP_SYS(rt_tgsigqueueinfo)};
    for (size_t i = 0; i < G_N_ELEMENTS(calls); i++)
        allow_if(filter, calls[i], 0, UINT32_MAX, (uint32_t)getpid());
    allow_if(filter, SCMP_SYS(kill), 0, UINT32_MAX, 0);
}

static void add_rules(struct filter *filter, bool scoped_signals)
{
    allow_all(filter, allowed_calls);
    allow_open(filter, SCMP_SYS(open), 1);
    allow_open(filter, SCMP_SYS(openat), 2);
    allow_descriptor_commands(filter);
    allow_if(filter, SCMP_SYS(clone), 0, DENIED_CLONE_FLAGS, 0);
    allow_if(filter, SCMP_SYS(prlimit64), 0, UINT32_MAX, 0);
    /* LeakSanitizer stops its own threads with ptrace. PTRACE_TRACEME would involve the worker. */
    add_rule(filter, SCMP_ACT_ALLOW, SCMP_SYS(ptrace), &SCMP_A0(SCMP_CMP_NE, PTRACE_TRACEME, 0));
    /* A pair of datagram sockets could send to any address. */
    allow_if(filter, SCMP_SYS(socketpair), 1, SOCKET_TYPE_MASK, SOCK_STREAM);
    /* A filter cannot see the flags of these. ENOSYS makes callers use clone and openat. */
    add_rule(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(clone3), NULL);
    add_rule(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(openat2), NULL);
    if (scoped_signals)
        allow_all(filter, "kill rt_sigqueueinfo rt_tgsigqueueinfo tgkill tkill");
    else
        allow_own_signals(filter);
}

bool fps_syscall_filter_load(bool scoped_signals, GError **error)
{
    struct filter filter = {.context = seccomp_init(SCMP_ACT_ERRNO(EPERM))};
    if (filter.context == NULL)
        return fps_fail(error, FPS_FAILED, "cannot set up its system call filter");
    filter.status = seccomp_attr_set(filter.context, SCMP_FLTATR_API_SYSRAWRC, 1);
    add_rules(&filter, scoped_signals);
    if (filter.status == 0)
        filter.status = seccomp_load(filter.context);
    seccomp_release(filter.context);
    return filter.status == 0 ||
           fps_fail(error, FPS_FAILED, "cannot load its system call filter: %s",
                    g_strerror(-filter.status));
}
