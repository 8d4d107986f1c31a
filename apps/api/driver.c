#include "apps/api/driver.h"

void *fps_driver_solver_state(struct fps_driver *driver, size_t size_bytes)
{
    while (driver->solver_state.count * sizeof(double) < size_bytes)
        *fps_list_add(driver->solver_state) = 0;
    return driver->solver_state.at;
}

struct fps_driver fps_driver_copy(const struct fps_driver *driver)
{
    struct fps_driver copy = *driver;
    copy.solver_state.at = NULL;
    if (driver->solver_state.count > 0) /* an empty one stays zeros, which a checkpoint omits */
        fps_list_copy(copy.solver_state, driver->solver_state);
    return copy;
}

void fps_driver_clear(struct fps_driver *driver)
{
    fps_list_clear(driver->solver_state);
}
