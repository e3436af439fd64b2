#pragma once

#include <string>
#include <vector>

#include "optimizers/continuation/attractors.h"
#include "optimizers/continuation/branches.h"
#include "studies/exploration/mapping/point_evaluator.h"
#include "visfit/models/capabilities.h"

namespace visfit {

// A study's dynamical model as a function of the one or two continuation parameters. Each parameter
// is given by its unit coordinate, which maps its range to [0, 1].
class DynamicalSystem {
 public:
  // Throws InputError if the model is not an `OdeModel`, or if a parameter in `ranges` is discrete.
  DynamicalSystem(const ModelFit& fit, std::vector<ParameterRange> ranges);

  const PointEvaluator& GetEvaluator() const { return evaluator_; }
  const std::vector<ParameterRange>& GetRanges() const { return evaluator_.GetRanges(); }
  std::span<const StateVariable> GetStateVariables() const { return model_->GetStateVariables(); }
  // Returns the unit coordinate of the value that the fit has for the parameter of range
  // `range_index`, or 0.5 if that value is outside the range.
  double GetNominalCoordinate(size_t range_index) const;

  // Returns the vector field as a function of the first parameter, with the second parameter fixed
  // at `second_coordinate`.
  ParametrizedVectorField MakeSlice(double second_coordinate) const;
  // Returns the vector field as a function of both parameters.
  ParametrizedVectorField MakeTwoParameterField() const;
  // Returns the steady-state branches of `slice`. The result is empty if no steady state is found.
  std::vector<SteadyStateBranch> ComputeBranches(const ParametrizedVectorField& slice,
                                                 const BranchOptions& options) const;

  // Returns the minimum margin over the acceptance criteria, or NaN if there are no criteria. The
  // second element of `unit_point` is ignored if the system has one parameter.
  double ComputeMargin(Point unit_point) const;
  // Returns the table cells of `steady_state`: "value" (the first parameter), the parameters and
  // the state variables. `second_coordinate` is used if `steady_state` belongs to a slice.
  std::vector<ResultTable::Cell> MakeSteadyStateRow(const SteadyState& steady_state,
                                                    double second_coordinate) const;

 private:
  std::unique_ptr<VectorField> MakeVectorField(std::span<const double> unit_point) const;

  const ModelFit& fit_;
  PointEvaluator evaluator_;
  const OdeModel* model_;
};

std::string FormatSpecialPointKind(SpecialPoint::Kind kind);

// Returns a row of the "points" table. `branch_number` starts at 1, and is NaN for a point on a
// two-parameter bifurcation curve.
std::vector<ResultTable::Cell> MakeSpecialPointRow(const DynamicalSystem& system,
                                                   const SpecialPoint& point,
                                                   double second_coordinate, double branch_number);

}  // namespace visfit
