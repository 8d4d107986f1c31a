#include "apps/learn/solvers/lbfgs_history.h"

void fps_lbfgs_history_add(struct fps_lbfgs_history *history, size_t pairs,
                           const struct fps_optimizer_stats *trial)
{
    size_t newest = (size_t)history->next;
    if (!(trial->pairs[newest].s_y > 0 && trial->pairs[newest].y_y > 0))
        return;
    for (size_t p = 0; p < pairs; p++) {
        history->s_y[p][newest] = trial->pairs[p].s_y;
        history->y_y[p][newest] = history->y_y[newest][p] = trial->pairs[p].y_y;
    }
    history->next = (double)((newest + 1) % pairs);
    history->count = MIN(history->count + 1, (double)pairs - 1);
}

/* The two-loop recursion, on coefficients instead of vectors. With ρ = 1 / s·y, and γ = s·y / y·Py
 * of the newest pair:
 *
 *     newest first  a = ρ s·q;  q −= a y         from q = g
 *     oldest first  b = ρ y·r;  r += (a − b) s   from r = γ P q */
void fps_lbfgs_history_direction(const struct fps_lbfgs_history *history,
                                 const struct fps_optimizer_stats *trial, double first_step,
                                 struct fps_optimizer_step *move)
{
    size_t count = (size_t)history->count, by_age[FPS_MAX_LBFGS_PAIRS] = {0};
    double a[FPS_MAX_LBFGS_PAIRS] = {0};
    for (size_t i = 0; i < count; i++) {
        size_t p = by_age[i] = ((size_t)history->next + move->pairs - 1 - i) % move->pairs;
        double s_q = trial->pairs[p].s_g;
        for (size_t j = 0; j < i; j++)
            s_q -= a[j] * history->s_y[p][by_age[j]];
        a[i] = s_q / history->s_y[p][p];
    }
    size_t newest = by_age[0];
    double gamma =
        count > 0 ? history->s_y[newest][newest] / history->y_y[newest][newest] : first_step;
    move->along_gradient = -gamma;
    for (size_t i = count; i-- > 0;) {
        size_t p = by_age[i];
        double y_r = gamma * trial->pairs[p].y_g;
        for (size_t j = 0; j < count; j++)
            y_r -= gamma * a[j] * history->y_y[p][by_age[j]];
        for (size_t j = i + 1; j < count; j++)
            y_r -= move->along_s[by_age[j]] * history->s_y[by_age[j]][p];
        move->along_s[p] = y_r / history->s_y[p][p] - a[i];
        move->along_y[p] = gamma * a[i];
    }
}
