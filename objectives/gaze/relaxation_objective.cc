// The objective `relaxation` computes the relaxation time of a random walk on a ring, in random
// saliency fields with the spectrum of natural images. The baseline is a walk with Gaussian steps
// that has the same relaxation time in a uniform field.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/math/statistics.h"
#include "models/gaze/step_length_distribution.h"
#include "objectives/base/model_probe.h"
#include "optimizers/base/linear_algebra.h"
#include "visfit/models/model.h"

namespace visfit {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;

constexpr int kCellCount = 256;
constexpr auto kContrastParameterName = "field.contrast";
// The median relaxation times of the model and of the Gaussian baseline, the fraction of fields in
// which the model is faster, and the baseline's standard deviation as a fraction of the ring.
const std::vector<std::string> kStatisticNames = {"tau", "tau_gaussian", "share_faster", "sigma"};

VectorXd ComputePhases(int cycle_count) {
  return VectorXd::LinSpaced(kCellCount, 0,
                             2 * std::numbers::pi * cycle_count * (kCellCount - 1) / kCellCount);
}

// Returns the probability of each offset on the ring, given `survival_function(n)` = P(step length
// >= n). The probability of steps longer than 32 circumferences is spread uniformly.
VectorXd ComputeWrappedDistribution(const std::function<double(int)>& survival_function) {
  VectorXd probabilities = VectorXd::Zero(kCellCount);
  double tail_probability = survival_function(1);
  probabilities[0] = 1 - tail_probability;
  for (int length = 1; length <= 32 * kCellCount; ++length) {
    const double length_probability = tail_probability - survival_function(length + 1);
    probabilities[length % kCellCount] += length_probability / 2;
    probabilities[(kCellCount - length % kCellCount) % kCellCount] += length_probability / 2;
    tail_probability -= length_probability;
  }
  return probabilities.array() + tail_probability / kCellCount;
}

MatrixXd MakeCirculantMatrix(const VectorXd& probabilities) {
  return MatrixXd::NullaryExpr(kCellCount, kCellCount, [&](Eigen::Index i, Eigen::Index j) {
    return probabilities[std::abs(i - j)];
  });
}

// Returns exp(contrast * g), where g is a random field with unit variance and Fourier amplitudes
// proportional to 1 / k.
VectorXd SampleSaliencyField(double contrast, RandomStream random) {
  VectorXd field = VectorXd::Zero(kCellCount);
  const VectorXd cosines = ComputePhases(1).array().cos();
  for (int k = 1; k < kCellCount / 2; ++k) {
    const double cosine_coefficient = random.SampleNormal() / k;
    const double sine_coefficient = random.SampleNormal() / k;
    for (int x = 0; x < kCellCount; ++x)
      field[x] += cosine_coefficient * cosines[k * x % kCellCount] +
                  sine_coefficient * cosines[(k * x + kCellCount / 4) % kCellCount];
  }
  return (contrast * std::sqrt(kCellCount) * field.normalized()).array().exp();
}

// Returns -1 / ln(second eigenvalue of the transition matrix), computed by Lanczos iteration
// orthogonal to the first eigenvector. Returns NaN if the iteration fails at its first step.
double ComputeRelaxationTime(const MatrixXd& step_matrix, const VectorXd& saliency) {
  constexpr int kMaxIterationCount = 48;
  const VectorXd normalizers = step_matrix * saliency;
  const VectorXd weights = saliency.cwiseQuotient(normalizers).cwiseSqrt();
  MatrixXd basis(kCellCount, kMaxIterationCount + 1);
  basis.col(0) = saliency.cwiseProduct(normalizers).cwiseSqrt().normalized();
  MatrixXd basis_products(kCellCount, kMaxIterationCount);
  VectorXd next_vector =
      basis.col(0).cwiseProduct(VectorXd::LinSpaced(kCellCount, 0, 1).array().exp().matrix());
  int iteration_count = 0;
  for (; iteration_count < kMaxIterationCount; ++iteration_count) {
    for (int pass = 0; pass < 2; ++pass)
      next_vector -= basis.leftCols(iteration_count + 1) *
                     (basis.leftCols(iteration_count + 1).transpose() * next_vector);
    if (!(next_vector.norm() > 1e-10)) break;
    basis.col(iteration_count + 1) = next_vector.normalized();
    basis_products.col(iteration_count) = next_vector =
        weights.cwiseProduct(step_matrix * weights.cwiseProduct(basis.col(iteration_count + 1)));
  }
  if (iteration_count == 0) return kNaN;
  return -1 / std::log(ComputeEigenvalues(basis.middleCols(1, iteration_count).transpose() *
                                          basis_products.leftCols(iteration_count))[0]
                           .real());
}

class RelaxationProbe final : public ModelProbe {
 public:
  RelaxationProbe(int field_count, const CostFunctionContext& context)
      : model_(*context.model.GetCapability<StepLengthDistribution>()),
        field_count_(field_count),
        contrast_(context.parameters.GetParameter(kContrastParameterName)),
        seed_(context.parameters.GetParameter(kSeedParameterName)) {
    InitializeProbe(
        kStatisticNames,
        {.relative_noise = 1e-9, .operation_count = 2e7 * field_count, .is_discontinuous = true},
        {contrast_, seed_});
  }

  Evaluation EvaluateCost(GroupValues p, Derivatives /*derivatives*/,
                          const Executor& executor) const override {
    const VectorXd step_probabilities = ComputeWrappedDistribution(
        [&](int length) { return model_.ComputeSurvivalProbability(length, p[0]); });
    // The variance of the Gaussian steps, in squared cells, is chosen to match the first Fourier
    // coefficient of `step_probabilities`. Rounding to whole cells adds 1/12, which is subtracted
    // here.
    const double variance =
        -std::log(step_probabilities.dot(ComputePhases(1).array().cos().matrix())) /
            (2 * std::numbers::pi * std::numbers::pi) * kCellCount * kCellCount -
        1.0 / 12;
    const MatrixXd step_matrix = MakeCirculantMatrix(step_probabilities);
    const MatrixXd gaussian_step_matrix = MakeCirculantMatrix(ComputeWrappedDistribution(
        [&](int length) { return std::erfc((length - 0.5) / std::sqrt(2 * variance)); }));
    const auto measure_field = [&](size_t field_index) {
      const VectorXd saliency = SampleSaliencyField(
          p[0][contrast_].GetValue(), MakeRandomStream(p[0][seed_]).DeriveSubstream(field_index));
      return std::pair(ComputeRelaxationTime(step_matrix, saliency),
                       ComputeRelaxationTime(gaussian_step_matrix, saliency));
    };
    std::vector<double> model_times;
    std::vector<double> gaussian_times;
    int faster_count = 0;
    for (const auto& [model_time, gaussian_time] :
         ParallelMapInBlocks(executor, "relaxation.fields", field_count_, measure_field)) {
      model_times.push_back(model_time);
      gaussian_times.push_back(gaussian_time);
      faster_count += model_time < gaussian_time * (1 - 1e-6) ? 1 : 0;
    }
    return {.cost = 0,
            .outputs = {ComputeQuantile(model_times, 0.5), ComputeQuantile(gaussian_times, 0.5),
                        static_cast<double>(faster_count) / field_count_,
                        std::sqrt(variance) / kCellCount}};
  }

 private:
  const StepLengthDistribution& model_;
  int field_count_;
  ParameterId contrast_;
  ParameterId seed_;
};

void DeclareParameters(const Model& /*model*/, const std::string& /*prefix*/,
                       ParameterSet& parameters, std::span<const std::string> /*data_set_names*/) {
  parameters.GetOrDeclareParameter({.name = kContrastParameterName,
                                    .kind = ParameterKind::kReal,
                                    .initial_value = 1,
                                    .min = 0,
                                    .max = 4,
                                    .description = "standard deviation of log saliency",
                                    .is_fixed = true});
  DeclareSeedParameter(parameters);
}

ObjectiveLoader MakeLoader(ConfigTable& config) {
  const int field_count =
      config.GetInt("fields", {1, 1000000}, "number of random saliency fields (default 200)")
          .value_or(200);
  ObjectiveLoader loader =
      MakeProbeLoader(kStatisticNames, [field_count](const DataRequest& /*request*/) {
        return std::make_unique<ProbeObjective>([field_count](const CostFunctionContext& context) {
          return std::make_unique<RelaxationProbe>(field_count, context);
        });
      });
  loader.declare_parameters = DeclareParameters;
  return loader;
}

}  // namespace

ObjectiveFactory MakeRelaxationFactory() {
  return {
      "relaxation",
      "relaxation time of a random walk in random saliency fields, compared with Gaussian steps",
      {GetCapabilityId<StepLengthDistribution>()},
      MakeLoader};
}

}  // namespace visfit
