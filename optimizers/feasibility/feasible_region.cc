// A uniform sample finds the large components, and maximizing the margin from the most promising
// infeasible samples finds smaller ones. A mixture is then fitted iteratively to the feasible
// samples, and the volume is estimated by importance sampling with new draws from it.
#include "optimizers/feasibility/feasible_region.h"

#include <algorithm>
#include <cmath>

#include "core/math/sobol_sequence.h"
#include "core/math/statistics.h"
#include "optimizers/base/student_t_mixture.h"
#include "optimizers/feasibility/connected_components.h"
#include "optimizers/minimize.h"

namespace visfit {
namespace {

constexpr size_t kMaxAscentCount = 16;
constexpr size_t kMaxMixturePointCount = 3000;
constexpr size_t kMaxRefinedComponentCount = 8;
constexpr int kAdaptationRoundCount = 3;

class MarginAscent final : public Problem {
 public:
  explicit MarginAscent(const FeasibilitySampler& sampler)
      : sampler_(sampler), search_space_(sampler.GetDimensionCount(), {0, 1, 0.05}) {}

  const SearchSpace& GetSearchSpace() const override { return search_space_; }
  ProblemProperties GetProperties() const override { return {}; }
  Evaluation Evaluate(std::span<const double> x, Derivatives /*derivatives*/) const override {
    return {.cost = -sampler_.EvaluatePoint({x.begin(), x.end()}).margin};
  }

 private:
  const FeasibilitySampler& sampler_;
  SearchSpace search_space_;
};

class RegionEstimator {
 public:
  RegionEstimator(const FeasibilitySampler& sampler, int sample_count, const RandomStream& random)
      : sampler_(sampler),
        dimension_count_(sampler.GetDimensionCount()),
        sample_count_(sample_count),
        random_(random) {}

  FeasibleRegion EstimateRegion(const std::vector<Point>& seed_points) && {
    const std::vector<FeasibilitySample> uniform_samples = SampleUniformly(sample_count_ / 4, 0);
    std::vector<FeasibilitySample> seeds = sampler_.EvaluatePoints(seed_points);
    std::ranges::move(AscendFromLocalMaxima(uniform_samples), std::back_inserter(seeds));
    std::erase_if(seeds, std::not_fn(&FeasibilitySample::IsFeasible));
    for (const size_t index : SampleFarthestPoints(GetUnitPoints(feasible_samples_), 6))
      seeds.push_back(feasible_samples_[index]);
    if (seeds.empty()) {
      SampleUniformly(sample_count_, 1);
      for (const size_t index : SampleFarthestPoints(GetUnitPoints(feasible_samples_), 12))
        seeds.push_back(feasible_samples_[index]);
    }
    if (!seeds.empty()) {
      RunSliceSampling(seeds);
      EstimateVolume(AdaptMixture());
      SplitIntoComponents();
      SampleBoundary();
    }
    region_.min_detectable_fraction = 3 / uniform_sample_count_;
    region_.nan_fraction /= uniform_sample_count_;
    return std::move(region_);
  }

 private:
  void StoreIfFeasible(const FeasibilitySample& sample, double volume_weight) {
    if (!sample.IsFeasible()) return;
    feasible_samples_.push_back(sample);
    volume_weights_.push_back(volume_weight);
  }

  std::vector<FeasibilitySample> EvaluateSobolPoints(int point_count, int stream_index) {
    std::vector<FeasibilitySample> samples = sampler_.EvaluatePoints(
        SobolSequence(dimension_count_, random_.DeriveSubstream(stream_index))
            .GeneratePoints(point_count));
    uniform_sample_count_ += point_count;
    for (const FeasibilitySample& sample : samples)
      region_.nan_fraction += std::isnan(sample.margin) ? 1 : 0;
    return samples;
  }

  std::vector<FeasibilitySample> SampleUniformly(int point_count, int stream_index) {
    std::vector<FeasibilitySample> samples = EvaluateSobolPoints(point_count, stream_index);
    for (const FeasibilitySample& sample : samples) StoreIfFeasible(sample, /*volume_weight=*/0);
    return samples;
  }

  // Maximizes the margin from the infeasible samples that are farthest from any sample with at
  // least the same margin. These approximate local maxima.
  std::vector<FeasibilitySample> AscendFromLocalMaxima(
      std::span<const FeasibilitySample> uniform_samples) const {
    uniform_samples = uniform_samples.first(std::min<size_t>(uniform_samples.size(), 4096));
    std::vector<std::pair<double, const FeasibilitySample*>> local_maxima;
    for (const FeasibilitySample& sample : uniform_samples) {
      if (!(sample.margin < 0)) continue;
      double min_squared_distance = kInfinity;
      for (const FeasibilitySample& neighbor : uniform_samples) {
        if (neighbor.margin >= sample.margin && &neighbor != &sample)
          min_squared_distance = std::min(
              min_squared_distance, ComputeSquaredDistance(sample.unit_point, neighbor.unit_point));
      }
      local_maxima.emplace_back(-min_squared_distance, &sample);
    }
    std::ranges::sort(local_maxima);
    local_maxima.resize(std::min(local_maxima.size(), kMaxAscentCount));
    const MarginAscent ascent_problem(sampler_);
    const SearchPlan plan{MakeBuiltinOptimizers().GetEntry("subplex"), 1};
    std::vector<FeasibilitySample> end_samples;
    for (const std::vector<FeasibilitySample>& task_samples :
         sampler_.CollectSamples(static_cast<int>(local_maxima.size()), [&](int k) {
           Evaluator evaluator(ascent_problem,
                               {.max_evaluation_count = 10 + sample_count_ / 80, .target_cost = 0});
           return std::vector{sampler_.EvaluatePoint(
               MinimizeProblem(plan, evaluator, local_maxima[k].second->unit_point).x)};
         }))
      end_samples.push_back(task_samples[0]);
    return end_samples;
  }

  // Runs a slice-sampling chain from each seed. Directions are initially the coordinate axes, and
  // later mostly differences between the chain's samples, which align with a thin component.
  void RunSliceSampling(const std::vector<FeasibilitySample>& seeds) {
    const int chain_count = static_cast<int>(seeds.size());
    const int step_count = std::clamp(sample_count_ / (16 * chain_count), 3 * dimension_count_,
                                      100 * dimension_count_);
    const auto run_chain = [&](int k) {
      RandomStream random = random_.DeriveSubstream(100 + k);
      std::vector<FeasibilitySample> chain = {seeds[k]};
      for (int step = 0; step < step_count; ++step) {
        Point direction(dimension_count_);
        direction[step % dimension_count_] = 1;
        if (step > dimension_count_ && step % (dimension_count_ + 1) != 0)
          direction = SampleDifferenceVector(chain, 5, random);
        chain.push_back(sampler_.SliceSample(chain.back(), direction, random));
      }
      return chain;
    };
    for (const std::vector<FeasibilitySample>& chain :
         sampler_.CollectSamples(chain_count, run_chain)) {
      for (const FeasibilitySample& sample : chain) StoreIfFeasible(sample, /*volume_weight=*/0);
    }
  }

  std::vector<FeasibilitySample> SampleMixture(const StudentTMixture& mixture, int point_count,
                                               int round_index) const {
    RandomStream random = random_.DeriveSubstream(10 + round_index);
    std::vector<Point> unit_points(point_count);
    std::ranges::generate(unit_points, [&] { return mixture.SamplePoint(random); });
    return sampler_.EvaluatePoints(unit_points);
  }

  StudentTMixture AdaptMixture() {
    for (int round_index = 0;; ++round_index) {
      std::vector<Point> unit_points;
      for (size_t i = 0; i < feasible_samples_.size();
           i += 1 + feasible_samples_.size() / kMaxMixturePointCount)
        unit_points.push_back(feasible_samples_[i].unit_point);
      StudentTMixture mixture(
          unit_points, {.covariance_inflation = round_index < kAdaptationRoundCount ? 2.5 : 1.5,
                        .weights_by_volume = true,
                        .scales = Point(dimension_count_, 1)});
      if (round_index == kAdaptationRoundCount) return mixture;
      for (const FeasibilitySample& sample :
           SampleMixture(mixture, sample_count_ / 12, round_index))
        StoreIfFeasible(sample, /*volume_weight=*/0);
    }
  }

  // Each sample is weighted by the inverse of the combined density of the uniform and mixture
  // samples.
  void EstimateVolume(const StudentTMixture& mixture) {
    const int uniform_count = sample_count_ / 8;
    const int mixture_count = sample_count_ / 2;
    for (const std::vector<FeasibilitySample>& batch :
         {EvaluateSobolPoints(uniform_count, 2),
          SampleMixture(mixture, mixture_count, kAdaptationRoundCount)}) {
      std::vector<double> volume_weights;
      for (const FeasibilitySample& sample : batch) {
        volume_weights.push_back(
            sample.IsFeasible()
                ? 1 / (uniform_count +
                       mixture_count * std::exp(mixture.ComputeLogDensity(sample.unit_point)))
                : 0);
        StoreIfFeasible(sample, volume_weights.back());
        if (std::isfinite(sample.margin) && !sample.IsFeasible())
          infeasible_samples_.push_back(sample);
      }
      const auto weight_count = static_cast<double>(volume_weights.size());
      region_.volume_fraction += weight_count * ComputeMean(volume_weights);
      region_.standard_error = std::hypot(
          region_.standard_error, std::sqrt(weight_count * ComputeSampleVariance(volume_weights)));
    }
    region_.volume_fraction = std::min(region_.volume_fraction, 1.0);
  }

  void SplitIntoComponents() {
    const std::vector<int> labels = LabelConnectedComponents(
        sampler_, feasible_samples_, std::clamp(sample_count_ / 32, 40, 1500));
    std::vector<FeasibleRegion::Component>& components = region_.components;
    components.resize(std::ranges::max(labels) + 1);
    for (size_t i = 0; i < labels.size(); ++i) {
      components[labels[i]].samples.push_back(feasible_samples_[i]);
      components[labels[i]].volume_fraction += volume_weights_[i];
      components[labels[i]].standard_error =
          std::hypot(components[labels[i]].standard_error, volume_weights_[i]);
    }
    std::ranges::stable_sort(components, std::greater(),
                             &FeasibleRegion::Component::volume_fraction);
    const int extreme_samples_per_component = 2 * dimension_count_;
    const int refined_sample_count =
        extreme_samples_per_component *
        static_cast<int>(std::min(components.size(), kMaxRefinedComponentCount));
    const int step_count = std::min(sample_count_ / (10 * refined_sample_count),
                                    10 * dimension_count_ * (dimension_count_ + 2));
    const auto extreme_samples = sampler_.CollectSamples(
        extreme_samples_per_component * static_cast<int>(components.size()), [&](int k) {
          return std::vector{FindExtremePoint(
              sampler_, components[k / extreme_samples_per_component].samples,
              k % extreme_samples_per_component / 2, k % 2 * 2 - 1,
              k < refined_sample_count ? step_count : 0, random_.DeriveSubstream(1000 + k))};
        });
    for (size_t k = 0; k < extreme_samples.size(); k += 2)
      components[k / extreme_samples_per_component].extreme_samples.push_back(
          {extreme_samples[k][0], extreme_samples[k + 1][0]});
  }

  // Bisects between infeasible mixture draws, which lie near the region, and their nearest feasible
  // samples.
  void SampleBoundary() {
    const size_t boundary_count =
        std::min<size_t>(infeasible_samples_.size(), std::min(sample_count_ / 100, 1000));
    const auto boundary_samples =
        sampler_.CollectSamples(static_cast<int>(boundary_count), [&](int k) {
          const FeasibilitySample& infeasible_sample =
              infeasible_samples_[infeasible_samples_.size() - 1 - k];
          const auto compute_squared_distance = [&](const FeasibilitySample& sample) {
            return ComputeSquaredDistance(sample.unit_point, infeasible_sample.unit_point);
          };
          return std::vector{sampler_.BisectBoundary(
              *std::ranges::min_element(feasible_samples_, {}, compute_squared_distance),
              infeasible_sample, 12)};
        });
    for (const std::vector<FeasibilitySample>& task_samples : boundary_samples)
      region_.boundary_samples.push_back(task_samples[0]);
  }

  const FeasibilitySampler& sampler_;
  int dimension_count_;
  int sample_count_;
  const RandomStream& random_;
  double uniform_sample_count_ = 0;
  std::vector<FeasibilitySample> feasible_samples_;
  std::vector<double> volume_weights_;  // The contribution of each feasible sample to the volume.
  std::vector<FeasibilitySample> infeasible_samples_;
  FeasibleRegion region_;
};

}  // namespace

FeasibleRegion EstimateFeasibleRegion(const FeasibilitySampler& sampler, int sample_count,
                                      const std::vector<Point>& seed_points,
                                      const RandomStream& random) {
  return RegionEstimator(sampler, sample_count, random).EstimateRegion(seed_points);
}

}  // namespace visfit
