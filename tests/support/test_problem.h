#pragma once

#include <functional>
#include <vector>

#include "tests/support/helpers.h"
#include "visfit/objectives/objective.h"

namespace visfit {

using DualVector = std::vector<Dual>;

// A least-squares problem that fails the test if it is evaluated outside its bounds.
class TestProblem final : public Problem {
 public:
  TestProblem(const Point& lower_bounds, const Point& upper_bounds,
              std::function<DualVector(const DualVector&)> compute_residuals)
      : compute_residuals_(std::move(compute_residuals)) {
    for (size_t i = 0; i < lower_bounds.size(); ++i)
      search_space_.push_back({lower_bounds[i], upper_bounds[i]});
    properties_.residual_count =
        static_cast<int>(compute_residuals_(DualVector(lower_bounds.size())).size());
  }

  const SearchSpace& GetSearchSpace() const override { return search_space_; }
  ProblemProperties GetProperties() const override { return properties_; }
  ProblemProperties& GetMutableProperties() { return properties_; }

  Evaluation Evaluate(std::span<const double> x, Derivatives derivatives) const override {
    DualVector variables;
    for (int i = 0; i < std::ssize(search_space_); ++i) {
      EXPECT_TRUE(std::isfinite(x[i]) && x[i] >= search_space_[i].lower &&
                  x[i] <= search_space_[i].upper)
          << x[i];
      variables.push_back(Dual::MakeVariable(x[i], i));
    }
    return MakeLeastSquaresEvaluation(compute_residuals_(variables),
                                      static_cast<int>(search_space_.size()), derivatives);
  }

 private:
  SearchSpace search_space_;
  ProblemProperties properties_;
  std::function<DualVector(const DualVector&)> compute_residuals_;
};

}  // namespace visfit
