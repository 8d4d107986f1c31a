/* Fibers, on which the product's blocking code runs. One runs at a time, between two events, until
 * it waits. So rounds go on and daemons die in the middle of a checkpoint or a move. */
#include "tests/sim/sim_private.h"
#include "tests/support/support.h"

#include <ucontext.h>

enum {
    STACK_BYTES = 128 << 10
};

/* It is reused, and lasts as long as the cluster, since late replies refer to its caller. */
struct sim_fiber {
    struct sim_caller caller;
    enum fps_status status;
    GBytes *reply;

    sim *cluster;
    sim_event_fn *body; /* NULL while it is idle */
    void *data;
    const bool *awaited; /* NULL if it can run */
    bool has_slept;
    ucontext_t context, scheduler;
    char stack[STACK_BYTES];
};

static struct sim_fiber *running;

static void run_body(void)
{
    running->body(running->cluster, running->data);
    running->body = NULL;
}

static struct sim_fiber *idle_fiber(sim *cluster)
{
    FPS_EACH (fiber, cluster->fibers)
        if ((*fiber)->body == NULL)
            return *fiber;
    struct sim_fiber *fiber = *fps_list_add(cluster->fibers) = g_new(struct sim_fiber, 1);
    memset(fiber, 0, offsetof(struct sim_fiber, stack));
    return fiber;
}

static void prepare_context(struct sim_fiber *fiber)
{
    getcontext(&fiber->context);
    fiber->context.uc_stack = (stack_t){.ss_sp = fiber->stack, .ss_size = sizeof fiber->stack};
    fiber->context.uc_link = &fiber->scheduler;
    makecontext(&fiber->context, run_body, 0);
}

void sim_spawn(sim *cluster, sim_event_fn *body, void *data)
{
    struct sim_fiber *fiber = idle_fiber(cluster);
    fiber->cluster = cluster;
    fiber->body = body;
    fiber->data = data;
    fiber->awaited = NULL;
    prepare_context(fiber);
}

static bool can_run(const sim *cluster, const struct sim_fiber *fiber)
{
    return fiber->body != NULL && (fiber->awaited == NULL || *fiber->awaited || cluster->is_ending);
}

bool sim_run_fiber(sim *cluster)
{
    FPS_EACH (fiber, cluster->fibers) {
        if (can_run(cluster, *fiber)) {
            running = *fiber;
            swapcontext(&running->scheduler, &running->context);
            return true;
        }
    }
    return false;
}

void sim_await(const bool *flag)
{
    running->awaited = flag;
    swapcontext(&running->context, &running->scheduler);
}

static void set_flag(G_GNUC_UNUSED sim *cluster, void *flag)
{
    *(bool *)flag = true;
}

void sim_sleep(sim *cluster, double seconds)
{
    running->has_slept = false;
    sim_after(cluster, seconds, set_flag, &running->has_slept, NULL);
    sim_await(&running->has_slept);
}

static void keep_reply(G_GNUC_UNUSED sim *cluster, struct sim_caller *caller,
                       enum fps_status status, GBytes *body)
{
    struct sim_fiber *fiber = (struct sim_fiber *)caller;
    fiber->status = status;
    fiber->reply = g_bytes_ref(body);
}

enum fps_status sim_call_and_wait(sim *cluster, struct sim_route route, enum fps_method method,
                                  const void *request, void *reply)
{
    struct sim_fiber *fiber = running;
    fiber->caller = (struct sim_caller){.on_reply = keep_reply, .route = route};
    fiber->status = FPS_CANCELLED;
    sim_call(cluster, &fiber->caller, method, request);
    sim_await(&fiber->caller.is_answered);
    sim_cancel_call(&fiber->caller);
    g_autoptr(GBytes) body = g_steal_pointer(&fiber->reply);
    if (fiber->status == FPS_OK && reply != NULL)
        g_assert(fps_wire_decode(fps_methods[method].reply, body, NULL, reply, NULL));
    return fiber->status;
}

void sim_end_fibers(sim *cluster)
{
    cluster->is_ending = true;
    while (sim_run_fiber(cluster))
        ;
    FPS_EACH (fiber, cluster->fibers)
        g_free(*fiber);
    fps_list_clear(cluster->fibers);
}
