// Optical flow (u, v) from the brightness constancy constraint dx · u + dy · v + dt = 0.
#pragma once

#include "core/image/motion/video.h"

namespace visfit {

struct SpatiotemporalGradients {
  Tensor dx;  // `dx` and `dy` are central differences of the mean of two frames.
  Tensor dy;
  Tensor dt;  // The later frame minus the earlier frame.
};

// Calls `callback` for each pair of consecutive frames.
void ForEachGradient(const Video& video,
                     const std::function<void(const SpatiotemporalGradients&)>& callback);

// Returns the least-squares flow (horizontal, vertical), with `penalty` weighting its squared
// speed. `pool_product(a, b)` returns the pooled product of two gradients, and `divide(a, b)`
// returns a / b. `Number` is `Tensor` or `double`.
template <typename Number, typename PoolFunction, typename DivideFunction>
std::pair<Number, Number> SolveLeastSquaresFlow(const SpatiotemporalGradients& gradients,
                                                const PoolFunction& pool_product, double penalty,
                                                const DivideFunction& divide) {
  const Number xx = pool_product(gradients.dx, gradients.dx) + penalty;
  const Number yy = pool_product(gradients.dy, gradients.dy) + penalty;
  const Number xy = pool_product(gradients.dx, gradients.dy);
  const Number xt = pool_product(gradients.dx, gradients.dt);
  const Number yt = pool_product(gradients.dy, gradients.dt);
  const Number determinant = xx * yy - xy * xy;
  return {divide(xy * yt - yy * xt, determinant), divide(xy * xt - xx * yt, determinant)};
}

// Runs `iteration_count` Horn-Schunck iterations from zero flow. Each replaces a vector by the mean
// of its four neighbors, moved toward its constraint line by the fraction |gradient|² /
// (|gradient|² + smoothness²).
FlowField RelaxFlow(const SpatiotemporalGradients& gradients, double smoothness,
                    int iteration_count);

}  // namespace visfit
