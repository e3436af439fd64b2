#include "objectives/quality/logistic_mapping.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/math/statistics.h"
#include "optimizers/minimize.h"

namespace visfit {
namespace {

// Fits scores = p[0] + p[1] / (1 + exp(-p[2] * (x - p[3]))), with `x` and `scores` both rescaled to
// [0, 1].
class LogisticFitProblem final : public Problem {
 public:
  LogisticFitProblem(std::span<const double> x, std::span<const double> scores)
      : x_(RescaleToUnitInterval(x)), scores_(RescaleToUnitInterval(scores)) {}

  const SearchSpace& GetSearchSpace() const override { return search_space_; }
  ProblemProperties GetProperties() const override {
    return {.residual_count = static_cast<int>(x_.size()), .relative_noise = 1e-9};
  }

  Evaluation Evaluate(std::span<const double> p, Derivatives /*derivatives*/) const override {
    const size_t row_count = x_.size();
    Evaluation evaluation{.cost = 0,
                          .gradient = std::vector<double>(4),
                          .jacobian = std::vector<double>(4 * row_count)};
    for (size_t row = 0; row < row_count; ++row) {
      const double sigmoid = 1 / (1 + std::exp(-p[2] * (x_[row] - p[3])));
      const double scaled_derivative = p[1] * sigmoid * (1 - sigmoid);
      const std::array derivatives = {1.0, sigmoid, scaled_derivative * (x_[row] - p[3]),
                                      -scaled_derivative * p[2]};
      evaluation.outputs.push_back(p[0] + p[1] * sigmoid);
      evaluation.residuals.push_back(evaluation.outputs.back() - scores_[row]);
      evaluation.cost += evaluation.residuals.back() * evaluation.residuals.back();
      for (size_t k = 0; k < derivatives.size(); ++k) {
        evaluation.jacobian[k * row_count + row] = derivatives[k];
        evaluation.gradient[k] += 2 * evaluation.residuals.back() * derivatives[k];
      }
    }
    return evaluation;
  }

 private:
  static std::vector<double> RescaleToUnitInterval(std::span<const double> values) {
    const auto [min_value, max_value] = std::ranges::minmax(values);
    std::vector<double> rescaled_values;
    for (const double value : values)
      rescaled_values.push_back((value - min_value) / (max_value - min_value));
    return rescaled_values;
  }

  std::vector<double> x_;
  std::vector<double> scores_;
  // The lower bound, the upper bound and optionally the typical step of p[0] to p[3].
  SearchSpace search_space_{{-1e3, 1e3}, {-1e3, 1e3}, {0.1, 100, 4}, {-5, 6}};
};

}  // namespace

double ComputeLogisticPearson(std::span<const double> x, std::span<const double> scores) {
  const double linear_correlation = ComputePearsonCorrelation(x, scores);
  if (std::isnan(linear_correlation) || x.size() < 5) return kNaN;
  const LogisticFitProblem problem(x, scores);
  Evaluator evaluator(problem, {.max_evaluation_count = 200});
  const Point initial_point = linear_correlation > 0 ? Point{0, 1, 4, 0.5} : Point{1, -1, 4, 0.5};
  MinimizeProblem({MakeBuiltinOptimizers().GetEntry("levenberg-marquardt"), /*start_count=*/1},
                  evaluator, initial_point);
  // A straight line is the limiting case of a shallow logistic function, so the linear correlation
  // is a lower bound.
  return std::copysign(
      std::fmax(ComputePearsonCorrelation(evaluator.GetBestPoint()->evaluation.outputs, scores),
                std::abs(linear_correlation)),
      linear_correlation);
}

}  // namespace visfit
