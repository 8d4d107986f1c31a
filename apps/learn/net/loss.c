#include "apps/learn/net/loss.h"

#include "apps/learn/net/vecmath.h"

#include <math.h>

#define MAX_LOG_LOSS (15 * M_LN10)

/* Multiplies each value by its y. */
static void apply_signs(const struct fps_outputs *o, size_t width)
{
    if (width == 1) {
        for (size_t r = 0; r < o->count; r++)
            o->values[r] *= 2 * o->labels[r] - 1;
        return;
    }
    for (size_t cell = 0; cell < o->count * width; cell++)
        o->values[cell] = -o->values[cell];
    for (size_t r = 0; r < o->count; r++)
        if (o->labels[r] != FPS_NO_CLASS)
            o->values[r * width + (size_t)o->labels[r]] *= -1;
}

/* Like fps_vec_logistic, for the hinge. Returns the true losses' sum minus the smoothed ones'. */
static double hinge(double *margins, double *losses, size_t count, double smoothing)
{
    double shortfall = 0;
    for (size_t i = 0; i < count; i++) {
        double gap = margins[i] >= 1 ? 0 : 1 - margins[i];
        double pull = smoothing > 0 ? MIN(gap, smoothing) / smoothing : gap > 0;
        losses[i] = gap;
        margins[i] = -pull;
        shortfall += MIN(gap, smoothing) * (1 - pull / 2);
    }
    return shortfall;
}

static double one_vs_rest(const struct fps_net *net, const struct fps_outputs *o, double smoothing)
{
    size_t width = fps_net_outputs(net);
    double shortfall = 0;
    apply_signs(o, width);
    if (net->loss == FPS_LOSS_HINGE)
        shortfall = hinge(o->values, o->losses, o->count * width, smoothing);
    else
        fps_vec_logistic(o->values, o->losses, o->count * width);
    apply_signs(o, width);
    for (size_t r = 0; width > 1 && r < o->count; r++) {
        double sum = 0;
        for (size_t k = 0; k < width; k++)
            sum += o->losses[r * width + k];
        o->losses[r] = sum;
    }
    return shortfall;
}

static void subtract_largest(double *values, size_t width)
{
    double largest = values[0];
    for (size_t k = 1; k < width; k++)
        largest = MAX(values[k], largest);
    for (size_t k = 0; k < width; k++)
        values[k] -= largest;
}

/* Scales the values to a sum of 1, and returns their sum before that. */
static double normalize(double *values, size_t width)
{
    double sum = 0;
    for (size_t k = 0; k < width; k++)
        sum += values[k];
    double share = 1 / sum;
    for (size_t k = 0; k < width; k++)
        values[k] *= share;
    return sum;
}

static void softmax(const struct fps_outputs *o, size_t width)
{
    for (size_t r = 0; r < o->count; r++) {
        subtract_largest(o->values + r * width, width);
        o->losses[r] = -o->values[r * width + (size_t)MAX(o->labels[r], 0)];
    }
    fps_vec_exp(o->values, o->count * width);
    for (size_t r = 0; r < o->count; r++) {
        o->losses[r] += log(normalize(o->values + r * width, width));
        o->values[r * width + (size_t)MAX(o->labels[r], 0)] -= 1;
    }
}

/* Each output's target for a class is 1 or −1. */
static void squared(const struct fps_net *net, const struct fps_outputs *o)
{
    size_t width = fps_net_outputs(net);
    for (size_t r = 0; r < o->count; r++) {
        double *values = o->values + r * width, squares = 0;
        for (size_t k = 0; k < width; k++) {
            values[k] -= net->classes == 0                            ? o->labels[r]
                         : o->labels[r] == (double)(k + (width == 1)) ? 1
                                                                      : -1;
            squares += values[k] * values[k];
        }
        o->losses[r] = squares / 2;
    }
}

/* The output for a centre c is x·c − ‖c‖²/2, so the loss is the squared distance less ‖x‖². */
static void nearest(const struct fps_net *net, const struct fps_outputs *o)
{
    size_t width = fps_net_outputs(net);
    for (size_t r = 0; r < o->count; r++) {
        double *values = o->values + r * width;
        size_t picked = fps_loss_class(net, values);
        o->losses[r] = -2 * values[picked];
        for (size_t k = 0; k < width; k++)
            values[k] = k == picked;
    }
}

/* The results for a record of unknown class are meaningless. Returns the same as `hinge`, or 0 for
 * other losses. */
static double differentiate(const struct fps_net *net, const struct fps_outputs *o,
                            double smoothing)
{
    if (net->slopes != NULL)
        net->slopes(net, o);
    else if (net->loss == FPS_LOSS_SQUARED)
        squared(net, o);
    else if (net->loss == FPS_LOSS_NEAREST)
        nearest(net, o);
    else if (net->loss == FPS_LOSS_SOFTMAX)
        softmax(o, fps_net_outputs(net));
    else
        return one_vs_rest(net, o, smoothing);
    return 0;
}

void fps_loss_slopes(const struct fps_net *net, const struct fps_outputs *outputs, double smoothing,
                     struct fps_score *score)
{
    double shortfall = differentiate(net, outputs, smoothing), sum = 0;
    for (size_t r = 0; r < outputs->count; r++)
        sum += outputs->losses[r];
    score->records += (double)outputs->count;
    score->loss += sum;
    score->smooth_loss += sum - shortfall;
}

size_t fps_loss_class(const struct fps_net *net, const double *values)
{
    size_t width = fps_net_outputs(net), best = 0;
    for (size_t k = 1; k < width; k++)
        best = values[k] > values[best] ? k : best;
    return width == 1 && net->classes > 0 ? values[0] > 0 : best;
}

static double log_sigmoid(double value)
{
    return MIN(value, 0) - log1p(exp(-fabs(value)));
}

void fps_loss_probabilities(const struct fps_net *net, const double *values, double *probabilities)
{
    if (fps_net_outputs(net) == 1) {
        probabilities[0] = 0;
        probabilities[1] = values[0];
    } else {
        for (size_t k = 0; k < net->classes; k++)
            probabilities[k] = net->loss == FPS_LOSS_SOFTMAX ? values[k] : log_sigmoid(values[k]);
    }
    subtract_largest(probabilities, net->classes);
    fps_vec_exp(probabilities, net->classes);
    normalize(probabilities, net->classes);
}

static double capped(double log_loss, double label)
{
    return label == FPS_NO_CLASS || log_loss > MAX_LOG_LOSS ? MAX_LOG_LOSS : log_loss;
}

static double one_vs_rest_log_loss(const struct fps_net *net, const struct fps_outputs *o)
{
    double sum = 0;
    for (size_t r = 0; r < o->count; r++) {
        fps_loss_probabilities(net, o->values + r * net->classes, o->losses);
        sum += capped(-log(o->losses[(size_t)MAX(o->labels[r], 0)]), o->labels[r]);
    }
    return sum;
}

void fps_loss_score(const struct fps_net *net, const struct fps_outputs *outputs,
                    struct fps_score *score)
{
    const double *labels = outputs->labels;
    size_t width = fps_net_outputs(net), correct = 0;
    for (size_t r = 0; net->classes > 0 && r < outputs->count; r++)
        correct += (int64_t)fps_loss_class(net, outputs->values + r * width) == (int64_t)labels[r];
    /* Except for one-vs-rest, a loss that has probabilities is the log loss itself. */
    bool is_one_vs_rest = net->loss == FPS_LOSS_LOGISTIC && width > 1;
    double loss = 0, log_loss = is_one_vs_rest ? one_vs_rest_log_loss(net, outputs) : 0;
    differentiate(net, outputs, 0);
    for (size_t r = 0; r < outputs->count; r++) {
        if (net->classes == 0 || labels[r] != FPS_NO_CLASS)
            loss += outputs->losses[r];
        if (fps_net_has_probabilities(net) && !is_one_vs_rest)
            log_loss += capped(outputs->losses[r], labels[r]);
    }
    score->records += (double)outputs->count;
    score->loss += loss;
    score->smooth_loss += loss;
    score->correct += (double)correct;
    score->log_loss += log_loss;
}
