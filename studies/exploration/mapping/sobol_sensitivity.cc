// The "sensitivity" exploration. Sobol indices are the fractions of a statistic's variance over a
// box that each parameter explains alone (first order) and with all of its interactions (total).
// The estimators are from Saltelli et al. (2010, Computer Physics Communications 181).
#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

#include "core/base/text.h"
#include "core/math/sobol_sequence.h"
#include "core/math/statistics.h"
#include "studies/exploration/mapping/point_evaluator.h"
#include "visfit/core/format.h"

namespace visfit {
namespace {

constexpr size_t kMaxParameterCount = 100;
constexpr int kResampleCount = 300;

// The values of one statistic for one pair of points, A and B.
struct SobolSample {
  double at_a = 0;
  double at_b = 0;
  std::vector<double> at_mixed;  // Element k is at A with parameter k set to its value in B.
};

// The Sobol indices of one parameter.
struct SobolIndices {
  double first_order = 0;
  double total = 0;
};

// Returns one sample per expression of `evaluator`, for the points `a` and `b`.
std::vector<SobolSample> EvaluateSamples(const PointEvaluator& evaluator, const Point& a,
                                         const Point& b) {
  const std::vector<double> values_at_a = evaluator.EvaluatePoint(a).expression_values;
  const std::vector<double> values_at_b = evaluator.EvaluatePoint(b).expression_values;
  std::vector<SobolSample> samples(evaluator.GetExpressions().size());
  for (size_t i = 0; i < samples.size(); ++i)
    samples[i] = {values_at_a[i], values_at_b[i], std::vector<double>(a.size())};
  for (size_t k = 0; k < a.size(); ++k) {
    Point mixed_point = a;
    mixed_point[k] = b[k];
    const std::vector<double> values = evaluator.EvaluatePoint(mixed_point).expression_values;
    for (size_t i = 0; i < samples.size(); ++i) samples[i].at_mixed[k] = values[i];
  }
  return samples;
}

// Returns the Sobol indices of each parameter, estimated from the samples in `sample_indices`.
std::vector<SobolIndices> ComputeSobolIndices(const std::vector<SobolSample>& samples,
                                              std::span<const size_t> sample_indices) {
  std::vector<double> base_values;
  for (const size_t i : sample_indices)
    base_values.insert(base_values.end(), {samples[i].at_a, samples[i].at_b});
  const double mean = ComputeMean(base_values);
  const double normalizer =
      ComputeSampleVariance(base_values) * static_cast<double>(sample_indices.size());
  std::vector<SobolIndices> sobol_indices(samples[0].at_mixed.size());
  for (const size_t i : sample_indices) {
    const SobolSample& sample = samples[i];
    for (size_t k = 0; k < sobol_indices.size(); ++k) {
      const double difference = sample.at_mixed[k] - sample.at_a;
      sobol_indices[k].first_order += (sample.at_b - mean) * difference / normalizer;
      sobol_indices[k].total += difference * difference / 2 / normalizer;
    }
  }
  return sobol_indices;
}

void AddSobolIndices(const std::string& name, std::vector<SobolSample> samples,
                     const PointEvaluator& evaluator, RandomStream random,
                     ExplorationResult& result) {
  const size_t non_finite_count = std::erase_if(samples, [](const SobolSample& sample) {
    return !std::isfinite(sample.at_a) || !std::isfinite(sample.at_b) ||
           !AreAllFinite(sample.at_mixed);
  });
  if (non_finite_count > samples.size() / 4)
    return result.findings.push_back(
        StrFormat("{} is undefined or infinite in {} of {} samples, so it has no indices; narrow "
                  "the ranges with 'from' and 'to'.",
                  name, non_finite_count, non_finite_count + samples.size()));
  if (non_finite_count > 0)
    result.findings.push_back(StrFormat(
        "{} is undefined in {} of {} samples, which are excluded; this may bias its indices.", name,
        non_finite_count, non_finite_count + samples.size()));
  const std::vector<double> values_at_a(std::from_range,
                                        samples | std::views::transform(&SobolSample::at_a));
  if (samples.size() < 2 || !(ComputeSampleVariance(values_at_a) > 0))
    return result.findings.push_back(StrFormat("{} does not vary, so it has no indices.", name));
  std::vector<size_t> sample_indices(samples.size());
  std::iota(sample_indices.begin(), sample_indices.end(), 0);
  const std::vector<SobolIndices> sobol_indices = ComputeSobolIndices(samples, sample_indices);
  std::vector<std::vector<SobolIndices>> replicates(kResampleCount);
  for (std::vector<SobolIndices>& replicate : replicates) {
    std::ranges::generate(sample_indices,
                          [&] { return random.SampleIndex(static_cast<int>(samples.size())); });
    replicate = ComputeSobolIndices(samples, sample_indices);
  }
  Chart chart{"Sobol indices of " + name,
              "Error bars are 95 % bootstrap intervals.",
              {},
              {"fraction of variance"}};
  std::vector<std::string> negligible_parameters;
  double first_order_sum = 0;
  for (size_t k = 0; k < evaluator.GetRanges().size(); ++k) {
    std::vector<ResultTable::Cell> cells = {{"statistic", name},
                                            {"parameter", evaluator.GetRanges()[k].name}};
    const auto add_index = [&](const std::string& order, double SobolIndices::* member) {
      std::vector<double> resampled_values;
      resampled_values.reserve(replicates.size());
      for (const std::vector<SobolIndices>& replicate : replicates)
        resampled_values.push_back(replicate[k].*member);
      chart.AddPoint(order, SeriesType::kBars, static_cast<double>(k), sobol_indices[k].*member);
      ChartSeries& bars = chart.GetOrAddSeries(order, SeriesType::kBars);
      bars.lower.push_back(ComputeQuantile(resampled_values, 0.025));
      bars.upper.push_back(ComputeQuantile(resampled_values, 0.975));
      cells.insert(cells.end(), {{order, bars.y.back()},
                                 {order + "_lower", bars.lower.back()},
                                 {order + "_upper", bars.upper.back()}});
    };
    add_index("first", &SobolIndices::first_order);
    add_index("total", &SobolIndices::total);
    result.tables[0].AddRow(std::move(cells));
    chart.x.category_names.push_back(evaluator.GetRanges()[k].name);
    first_order_sum += sobol_indices[k].first_order;
    if (chart.series[1].upper.back() < 0.01)
      negligible_parameters.push_back(evaluator.GetRanges()[k].name);
  }
  const std::vector<double>& total_sobol_indices = chart.series[1].y;
  result.findings.push_back(StrFormat(
      "{} depends most on {}. Interactions explain about {:.0f} % of its variance{}.", name,
      chart.x.category_names[std::ranges::max_element(total_sobol_indices) -
                             total_sobol_indices.begin()],
      100 * std::clamp(1 - first_order_sum, 0.0, 1.0),
      negligible_parameters.empty()
          ? ""
          : ". Parameters with a total index below 0.01: " + JoinStrings(negligible_parameters)));
  result.charts.push_back(std::move(chart));
}

class SensitivityExploration final : public Exploration {
 public:
  explicit SensitivityExploration(ConfigTable& config)
      : range_config_(config),
        point_count_(
            config.GetInt("points", {16, 1000000},
                          "base sample size; each point takes 2 + (parameter count) evaluations")),
        expressions_(ReadStatisticExpressions(config)),
        should_refit_(ReadRefitOption(config)) {}

  std::vector<Statistic> GetParameters() const override { return range_config_.GetParameters(); }
  std::vector<std::string> GetStatisticNames() const override {
    return CollectStatisticNames(expressions_);
  }

  ResourceEstimate EstimateResources(const ExplorationContext& context) const override {
    if (expressions_.empty() && context.fit.problem->GetFittedObjectiveIndices().empty())
      throw InputError("'statistics' is required, because the study has no data and so no cost");
    const PointEvaluator evaluator = MakePointEvaluator(context.fit);
    ResourceEstimate resource_estimate = evaluator.EstimateResources(
        static_cast<double>(GetPointCount(evaluator) * (evaluator.GetRanges().size() + 2)));
    resource_estimate.stored_point_count = 0;
    return resource_estimate;
  }

  std::expected<ExplorationResult, std::string> RunExploration(
      const ExplorationContext& context) const override {
    const PointEvaluator evaluator = MakePointEvaluator(context.fit);
    const int dimension_count = static_cast<int>(evaluator.GetRanges().size());
    const std::vector<Point> point_pairs =
        SobolSequence(2 * dimension_count, context.random).GeneratePoints(GetPointCount(evaluator));
    const size_t expression_count = evaluator.GetExpressions().size();
    std::vector<std::vector<SobolSample>> samples_by_pair = ParallelMapInBlocks(
        context.BeginActivity(1), "sensitivity.samples", point_pairs.size(), [&](size_t i) {
          const Point a = evaluator.ToParameterValues(
              {point_pairs[i].begin(), point_pairs[i].begin() + dimension_count});
          const Point b = evaluator.ToParameterValues(
              {point_pairs[i].begin() + dimension_count, point_pairs[i].end()});
          return EvaluateSamples(evaluator, a, b);
        });
    ExplorationResult result{.tables = {{"indices", TableRole::kSummary}}};
    for (size_t expression_index = 0; expression_index < expression_count; ++expression_index) {
      std::vector<SobolSample> samples;
      samples.reserve(samples_by_pair.size());
      for (std::vector<SobolSample>& pair_samples : samples_by_pair)
        samples.push_back(std::move(pair_samples[expression_index]));
      AddSobolIndices(evaluator.GetExpressions()[expression_index].text, std::move(samples),
                      evaluator, context.random.DeriveSubstream(expression_index), result);
    }
    result.findings.append_range(evaluator.FormatNotes());
    return result;
  }

 private:
  PointEvaluator MakePointEvaluator(const ModelFit& fit) const {
    std::vector<StatisticExpression> expressions = expressions_;
    if (expressions.empty())
      expressions.push_back({"cost", Formula("cost", Formula::Type::kNumber)});
    return {fit, range_config_.ResolveRanges(fit.problem->GetParameterSpace(), kMaxParameterCount),
            should_refit_, std::move(expressions)};
  }
  // Returns the base sample size. The default is a power of two, at which the Sobol sequence is
  // most uniform.
  size_t GetPointCount(const PointEvaluator& evaluator) const {
    const double default_point_count =
        evaluator.GetDefaultSampleCount() / static_cast<double>(evaluator.GetRanges().size() + 2);
    return point_count_.value_or(
        1 << static_cast<int>(std::clamp(std::log2(default_point_count), 8.0, 14.0)));
  }

  ParameterRangeConfig range_config_;
  std::optional<int> point_count_;
  std::vector<StatisticExpression> expressions_;
  bool should_refit_;
};

}  // namespace

ExplorationFactory MakeSensitivityAnalysisFactory() {
  return MakeExplorationFactory<SensitivityExploration>(
      "sensitivity", "Sobol indices: the fraction of a statistic's variance due to each parameter",
      "Sobol sensitivity analysis");
}

}  // namespace visfit
