#include "objectives/gaze/scanpath_evaluator.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "datasets/image_io/image_file.h"
#include "visfit/core/input_error.h"

namespace visfit {
namespace {

std::vector<FloatImage> LoadFeatures(const FixationDensity& model, const GazeStimulus& stimulus,
                                     const ImageGrid& image_grid) {
  const std::optional<std::filesystem::path> map_directory = model.GetSaliencyMapDirectory();
  const std::filesystem::path path =
      map_directory
          ? ImageDirectoryIndex(*map_directory).FindImage(stimulus.GetPath().stem().string())
          : stimulus.GetPath();
  return WithErrorContext(path.string(), [&, file = ReadImage(path)] {
    return model.ComputeFeatures(file.pixels, image_grid);
  });
}

ProductDensity::PositionedFactor CenterFactor(const DensityFactor& factor, GridCell center) {
  const Size size = factor.GetValues().size();
  return {&factor, {center.row - size.row_count / 2, center.column - size.column_count / 2}};
}

// Returns the fractional index at which the cumulative sum of `weights` reaches `fraction` of their
// total.
double InvertCumulativeWeights(std::span<const float> weights, double fraction) {
  double remaining_weight = fraction * std::accumulate(weights.begin(), weights.end(), 0.0);
  for (size_t k = 0; k < weights.size(); remaining_weight -= weights[k++]) {
    if (remaining_weight < weights[k])
      return static_cast<double>(k) + std::min(remaining_weight / weights[k], 1 - 1e-9);
  }
  return static_cast<double>(weights.size()) - 0.5;
}

}  // namespace

Size ComputeCellGridSize(Size image_size, double cell_size) {
  const auto count_cells = [cell_size](int pixel_count) {
    return std::max(1, static_cast<int>(std::lround(pixel_count / cell_size)));
  };
  return {count_cells(image_size.row_count), count_cells(image_size.column_count)};
}

ScanpathEvaluator::ScanpathEvaluator(const FixationDensity& model, const GazeStimulus& stimulus,
                                     double cell_size, Size max_grid_size, const ParameterValues& p)
    : image_size_(stimulus.size()),
      grid_size_(ComputeCellGridSize(image_size_, cell_size)),
      scratch_(grid_size_),
      weights_{1} {
  const ImageGrid image_grid{grid_size_, cell_size};
  const std::string feature_cache_key = model.GetFeatureCacheKey();
  const std::span<const FloatImage> features =
      stimulus.GetOrComputeFeatures(feature_cache_key, [&] {
        return feature_cache_key.empty() ? std::vector<FloatImage>()
                                         : LoadFeatures(model, stimulus, image_grid);
      });
  const FixationDensityTerms density_terms =
      model.ComputeDensityTerms(tape_, features, image_grid, max_grid_size, p);
  TensorList tensors;
  for (size_t k = 0; k < density_terms.kernels.size(); ++k)
    tensors.insert(tensors.end(), {density_terms.saliency_maps[k], density_terms.kernels[k]});
  if (density_terms.return_kernel) tensors.push_back(*density_terms.return_kernel);
  tape_.Materialize(tensors);
  for (const Tensor& tensor : tensors) factors_.emplace_back(tensor);
  weights_.insert(weights_.end(), density_terms.return_weights.begin(),
                  density_terms.return_weights.end());
}

GridCell ScanpathEvaluator::GetCell(const Fixation& fixation) const {
  return {
      std::min(static_cast<int>(fixation.y * grid_size_.row_count / image_size_.row_count),
               grid_size_.row_count - 1),
      std::min(static_cast<int>(fixation.x * grid_size_.column_count / image_size_.column_count),
               grid_size_.column_count - 1)};
}

ProductDensity ScanpathEvaluator::ComputeConditionalDensity(
    std::span<const Fixation> previous_fixations,
    std::span<SparseCrossCorrelation> correlations) const {
  ProductDensity density(grid_size_);
  for (size_t k = 0; k + 1 < factors_.size(); k += 2) {
    const ProductDensity::PositionedFactor saliency_map{&factors_[k], {}};
    const ProductDensity::PositionedFactor kernel =
        CenterFactor(factors_[k + 1], GetCell(previous_fixations.back()));
    density.AddTerm(weights_[0], {saliency_map, kernel},
                    correlations.empty()
                        ? nullptr
                        : &correlations[k / 2].GetEntry(GetCell(previous_fixations.back())));
    for (size_t lag = 1; lag < std::min(weights_.size(), previous_fixations.size()); ++lag)
      density.AddTerm(
          weights_[lag],
          {saliency_map, kernel,
           CenterFactor(factors_.back(),
                        GetCell(previous_fixations[previous_fixations.size() - 1 - lag]))});
  }
  return density;
}

std::pair<std::vector<double>, Dual> ScanpathEvaluator::ComputeLogLikelihood(
    std::span<const Scanpath* const> scanpaths) const {
  std::vector<GridCell> source_cells;
  for (const Scanpath* const scanpath : scanpaths) {
    for (size_t k = 1; k < scanpath->fixations.size(); ++k)
      source_cells.push_back(GetCell(scanpath->fixations[k - 1]));
  }
  std::vector<SparseCrossCorrelation> correlations;
  correlations.reserve(factors_.size() / 2);
  for (size_t k = 0; k + 1 < factors_.size(); k += 2)
    correlations.emplace_back(factors_[k], factors_[k + 1], source_cells);
  std::vector<double> log_likelihoods;
  Dual total_log_likelihood;
  for (const Scanpath* const scanpath : scanpaths) {
    const std::span<const Fixation> fixations = scanpath->fixations;
    Dual log_likelihood = scanpath->saccade_count * std::log(grid_size_.GetArea());
    for (size_t k = 1; k < fixations.size(); ++k) {
      if (fixations[k].has_previous_fixation)
        log_likelihood += ComputeConditionalDensity(fixations.first(k), correlations)
                              .ComputeLogProbability(GetCell(fixations[k]));
    }
    log_likelihoods.push_back(log_likelihood.GetValue());
    total_log_likelihood += log_likelihood;
  }
  for (const SparseCrossCorrelation& correlation : correlations) correlation.Backpropagate();
  Reduction linearized_reduction;
  for (const DensityFactor& factor : factors_)
    linearized_reduction += factor.MakeLinearizedReduction();
  total_log_likelihood.AddDerivatives(EvaluateReduction(linearized_reduction), 1);
  return {log_likelihoods, total_log_likelihood};
}

std::array<double, 2> ScanpathEvaluator::ComputeAucAndNssSums(const Scanpath& scanpath) const {
  const std::span<const Fixation> fixations = scanpath.fixations;
  const auto cell_count = static_cast<double>(grid_size_.GetArea());
  std::array<double, 2> sums{};
  for (size_t k = 1; k < fixations.size(); ++k) {
    if (!fixations[k].has_previous_fixation) continue;
    const WindowList density =
        ComputeConditionalDensity(fixations.first(k)).ToWindowProduct(scratch_);
    const float fixated_density = EvaluateWindowProduct(density, GetCell(fixations[k]));
    const auto [sum, sum_of_squares, below_count] =
        kernels::GetWindowKernels().ComputeMomentsAndRank(grid_size_, ToWindowSpan(density),
                                                          fixated_density);
    const double mean = sum / cell_count;
    const double variance = sum_of_squares / cell_count - mean * mean;
    sums[0] += below_count / cell_count;
    sums[1] += variance > 1e-5 * mean * mean ? (fixated_density - mean) / std::sqrt(variance) : 0;
  }
  return sums;
}

std::vector<Fixation> ScanpathEvaluator::SimulateScanpath(const Scanpath& scanpath,
                                                          RandomStream random) const {
  std::vector<Fixation> fixations = scanpath.fixations;
  std::vector<float> row_weights(grid_size_.row_count);
  std::vector<float> column_weights(grid_size_.column_count);
  for (size_t k = 1; k < fixations.size(); ++k) {
    if (!fixations[k].has_previous_fixation) continue;
    const WindowList density =
        ComputeConditionalDensity(std::span(fixations).first(k)).ToWindowProduct(scratch_);
    kernels::GetWindowKernels().SumRows(grid_size_, ToWindowSpan(density), row_weights.data());
    const double row_position = InvertCumulativeWeights(row_weights, random.SampleUniform());
    for (GridCell cell{static_cast<int>(row_position), 0}; cell.column < grid_size_.column_count;
         ++cell.column)
      column_weights[cell.column] = EvaluateWindowProduct(density, cell);
    const double column_position = InvertCumulativeWeights(column_weights, random.SampleUniform());
    fixations[k] = {column_position * image_size_.column_count / grid_size_.column_count,
                    row_position * image_size_.row_count / grid_size_.row_count,
                    /*has_previous_fixation=*/true};
  }
  return fixations;
}

}  // namespace visfit
