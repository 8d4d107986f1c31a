/* The table of the solvers that params.solver can name. */
#include "apps/learn/model.h"
#include "apps/learn/solvers/solver.h"

const struct fps_solver *fps_solver_of(const fps_job *job, const struct fps_learner_params *params)
{
    static const struct fps_solver *const solvers[] = {
        [FPS_SOLVER_LBFGS] = &fps_lbfgs_solver,
        [FPS_SOLVER_SGD] = &fps_sgd_solver,
        [FPS_SOLVER_EXACT] = &fps_least_squares_solver,
        [FPS_SOLVER_BLOCK] = &fps_least_squares_solver,
    };
    const struct fps_solver *own = fps_learner_model_of(job)->solver;
    return own != NULL ? own : solvers[params->solver];
}
