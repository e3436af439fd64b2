// Both the state and its adjoint solve x = target - feedback(x). Their Jacobians are transposes of
// each other, so they converge at the same rate with the same step sizes. The step size of a sample
// is derived from its stiffness: its row sum of the Jacobian, which bounds the local eigenvalues.
#include "core/tensor/operations/steady_state.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "core/tensor/adjoint_accumulator.h"
#include "core/tensor/kernels/pointwise.h"
#include "core/tensor/stage_factories.h"
#include "visfit/core/operations.h"

namespace visfit {
namespace {

constexpr int kMaxIterationCount = 300;
// While the relative residual exceeds `kLinearResidualThreshold`, a stiffness that depends on x is
// recomputed in each iteration, and no momentum is used.
constexpr double kLinearResidualThreshold = 0.15;
// Momentum is disabled for the rest of the solve after `kMaxStalledIterationCount` consecutive
// iterations without a new minimum residual.
constexpr int kMaxStalledIterationCount = 6;

using BufferList = std::vector<std::shared_ptr<StripBuffer>>;
using TensorFunction = RecurrentInhibition::PoolingFunction;

TensorList LoadBuffers(Tape& tape, const BufferList& buffers) {
  TensorList tensors;
  for (const auto& strips : buffers) tensors.push_back(tape.AddConstant(strips));
  return tensors;
}

BufferList ApplyToBuffers(const TensorFunction& function, const BufferList& x) {
  Tape tape;
  return tape.Materialize(function(LoadBuffers(tape, x)));
}

// Returns gain · max(x, 0)^exponent for each tensor x.
TensorList ComputeRectifiedPowers(TensorList tensors, const Dual& exponent, double gain = 1) {
  for (Tensor& x : tensors)
    x = gain == 1 ? ComputeRectifiedPower(x, exponent) : gain * ComputeRectifiedPower(x, exponent);
  return tensors;
}

struct FixedPointEquation {
  BufferList target;
  TensorFunction compute_feedback;
  BufferList stiffness;
  TensorFunction compute_stiffness;  // Empty if the stiffness does not depend on x.
};

struct RelaxationStep {
  BufferList next_x;
  double residual = 0;  // The relative residual before the step, maximized over the tensors.
};

RelaxationStep TakeRelaxationStep(const FixedPointEquation& equation, const BufferList& x,
                                  const BufferList& previous_x) {
  Tape tape;
  const TensorList current_tensors = LoadBuffers(tape, x);
  const TensorList feedback = equation.compute_feedback(current_tensors);
  std::vector<std::array<double, 2>> sums(x.size());
  TensorList next_tensors;
  for (size_t i = 0; i < x.size(); ++i) {
    TensorList inputs = {current_tensors[i], tape.AddConstant(equation.target[i]), feedback[i],
                         tape.AddConstant(equation.stiffness[i])};
    if (!previous_x.empty()) inputs.push_back(tape.AddConstant(previous_x[i]));
    const auto kernel = [&tensor_sums = sums[i]](const StripContext& strip) {
      const float* const previous_samples = strip.GetInputCount() > 4 ? strip.GetInput(4) : nullptr;
      kernels::GetPointwiseKernels().TakeRelaxationStep(
          strip.GetSampleCount(),
          {strip.GetInput(0), previous_samples, strip.GetInput(1), strip.GetInput(2),
           strip.GetInput(3)},
          strip.GetOutput(), tensor_sums);
    };
    next_tensors.push_back(
        tape.AddStage(MakePointwiseStage(inputs, 1, kernel, /*aliased_pairs=*/{{0, 2}}))[0]);
  }
  RelaxationStep step{tape.Materialize(next_tensors)};
  for (const auto [squared_residual, squared_norm] : sums) {
    const double residual = squared_residual == 0 ? 0 : std::sqrt(squared_residual / squared_norm);
    if (std::isnan(residual) || residual > step.residual) step.residual = residual;
  }
  return step;
}

// Iterates from x = `equation.target`, and leaves the final stiffness in `equation`. Returns
// `std::nullopt` if the relative residual is not finite, or does not reach `tolerance` within
// `kMaxIterationCount` iterations.
std::optional<BufferList> SolveFixedPoint(FixedPointEquation& equation, double tolerance) {
  BufferList x = equation.target;
  BufferList previous_x;
  double residual = kInfinity;
  double min_residual = kInfinity;
  int stalled_iteration_count = 0;
  for (int iteration = 0; iteration < kMaxIterationCount; ++iteration) {
    const bool is_momentum_disabled = stalled_iteration_count >= kMaxStalledIterationCount;
    const bool is_nonlinear = equation.compute_stiffness && residual > kLinearResidualThreshold;
    if (equation.compute_stiffness &&
        (is_nonlinear || stalled_iteration_count == kMaxStalledIterationCount))
      equation.stiffness = ApplyToBuffers(equation.compute_stiffness, x);
    RelaxationStep step = TakeRelaxationStep(
        equation, x, is_nonlinear || is_momentum_disabled ? BufferList() : previous_x);
    residual = step.residual;
    if (residual <= tolerance) return x;
    if (!std::isfinite(residual)) break;
    stalled_iteration_count =
        residual < min_residual && !is_momentum_disabled ? 0 : stalled_iteration_count + 1;
    min_residual = std::min(min_residual, residual);
    previous_x = std::exchange(x, std::move(step.next_x));
  }
  return std::nullopt;
}

// Returns `solution` as constants on the tape of `prototypes`, or NaN tensors with the sizes of
// `prototypes` if `solution` is empty.
TensorList LoadSolutionOrNan(const std::optional<BufferList>& solution, TensorList prototypes) {
  if (solution) return LoadBuffers(prototypes[0].GetTape(), *solution);
  for (Tensor& x : prototypes)
    x = x.GetTape().AddStage(MakeWeightedSumStage(x.size(), {}, {}, static_cast<float>(kNaN)))[0];
  return prototypes;
}

}  // namespace

TensorList SolveSteadyState(const TensorList& drive, const RecurrentInhibition& inhibition,
                            double tolerance) {
  Tape& tape = drive.at(0).GetTape();
  const double exponent = inhibition.exponent.GetValue();
  const TensorFunction& apply_pooling = inhibition.apply_constant_pooling;
  const TensorFunction compute_power_derivatives = [exponent](const TensorList& x) {
    return ComputeRectifiedPowers(x, exponent - 1, exponent);
  };
  FixedPointEquation equation{
      .target = tape.Materialize(drive),
      .compute_feedback =
          [&](const TensorList& x) { return apply_pooling(ComputeRectifiedPowers(x, exponent)); },
      .compute_stiffness =
          [&](const TensorList& x) { return apply_pooling(compute_power_derivatives(x)); }};
  const std::optional<BufferList> solution = SolveFixedPoint(equation, tolerance);
  TensorList state = LoadSolutionOrNan(solution, drive);
  if (!solution) return state;

  // One fixed-point iteration from the constant state propagates the adjoint to the drive and the
  // parameters.
  TensorList iterated_state =
      inhibition.apply_pooling(ComputeRectifiedPowers(state, inhibition.exponent));
  for (size_t i = 0; i < iterated_state.size(); ++i)
    iterated_state[i] = drive[i] - iterated_state[i];
  const auto backpropagate = [=, x = *solution, stiffness = equation.stiffness](
                                 const TensorList& results, AdjointAccumulator& adjoints) {
    const BufferList derivatives = ApplyToBuffers(compute_power_derivatives, x);
    const auto compute_feedback = [&](const TensorList& adjoint) {
      Tape& adjoint_tape = adjoint[0].GetTape();
      TensorList pooled_adjoints = adjoint_tape.ApplyTranspose(apply_pooling, adjoint);
      for (size_t i = 0; i < pooled_adjoints.size(); ++i)
        pooled_adjoints[i] = pooled_adjoints[i] * adjoint_tape.AddConstant(derivatives[i]);
      return pooled_adjoints;
    };
    FixedPointEquation adjoint_equation{
        results[0].GetTape().Materialize(adjoints.GetAdjoint(results)), compute_feedback,
        stiffness};
    for (size_t i = 0; const Tensor& adjoint :
                       LoadSolutionOrNan(SolveFixedPoint(adjoint_equation, tolerance), results))
      adjoints.AddContribution(iterated_state[i++], adjoint);
  };
  return tape.RecordOperation(std::move(state),
                              std::ranges::any_of(iterated_state, &Tensor::HasDerivatives),
                              backpropagate);
}

}  // namespace visfit
