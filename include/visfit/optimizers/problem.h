// The interface of a minimization problem. It is independent of vision models.
#pragma once

#include <span>
#include <vector>

#include "visfit/core/search_space.h"

namespace visfit {

enum class Derivatives { kNone, kGradient, kJacobian };

// The result of evaluating a problem at one point. A non-finite `cost` indicates failure.
struct Evaluation {
  double cost = kNaN;
  std::vector<double> residuals;
  std::vector<double> gradient;  // Set for kGradient and kJacobian. Zero for discrete coordinates.
  std::vector<double> jacobian;  // Column-major, with one column per coordinate.
  std::vector<double> outputs;   // Additional results for the caller, which optimizers ignore.
};

// The properties of a problem that are known before any evaluation.
struct ProblemProperties {
  int residual_count = 0;         // If zero, the cost is an arbitrary function.
  double relative_noise = 1e-15;  // The relative rounding error of a prediction.
  double operation_count = 0;     // Approximate arithmetic operations per evaluation.
  double observation_norm = 0;    // The Euclidean norm of the observations, in residual units.
  // True if the cost may have jumps, as in a simulation, so that derivatives are insufficient.
  bool is_discontinuous = false;
  // If false, the cost is the sum of squared residuals. If true, it is a likelihood-based cost with
  // gradient 2 · Jᵀ · r and approximate Hessian 2 · Jᵀ · J.
  bool is_likelihood = false;
};

class Problem {
 public:
  virtual ~Problem() = default;

  virtual const SearchSpace& GetSearchSpace() const = 0;
  virtual ProblemProperties GetProperties() const = 0;
  // Returns the observations if each residual is prediction - observation, and otherwise an empty
  // span.
  virtual std::span<const double> GetObservations() const { return {}; }
  // `x` is finite and within the bounds. The threads of the search's executor may call this
  // concurrently.
  virtual Evaluation Evaluate(std::span<const double> x, Derivatives derivatives) const = 0;
};

}  // namespace visfit
