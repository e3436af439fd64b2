#pragma once

#include <deque>

#include "core/image/product_density.h"
#include "datasets/gaze/fixations.h"
#include "models/gaze/fixation_density.h"
#include "visfit/core/random.h"

namespace visfit {

// Returns the size of the grid of equal cells that covers an image, with cells as close to
// `cell_size` pixels as possible.
Size ComputeCellGridSize(Size image_size, double cell_size);

// Evaluates a fixation density model on one image.
class ScanpathEvaluator {
 public:
  // `cell_size` is in pixels. `max_grid_size` holds the largest grid dimensions over all images.
  ScanpathEvaluator(const FixationDensity& model, const GazeStimulus& stimulus, double cell_size,
                    Size max_grid_size, const ParameterValues& p);

  // Returns the natural logarithm of the likelihood ratio against a uniform density for each
  // scanpath, and their sum with derivatives. It may be called only once.
  std::pair<std::vector<double>, Dual> ComputeLogLikelihood(
      std::span<const Scanpath* const> scanpaths) const;

  // Returns two sums over the saccades of `scanpath`: the fraction of cells with a lower density
  // than the fixated cell (AUC), and the z-score of the fixated cell's density (NSS).
  std::array<double, 2> ComputeAucAndNssSums(const Scanpath& scanpath) const;
  // Returns a copy of the fixations in which each one that has a predecessor is sampled from the
  // model, at a continuous position within its cell.
  std::vector<Fixation> SimulateScanpath(const Scanpath& scanpath, RandomStream random) const;

 private:
  GridCell GetCell(const Fixation& fixation) const;
  // Returns the density of the next fixation. `correlations` optionally holds the precomputed
  // cross-correlation of each saliency map with its kernel.
  ProductDensity ComputeConditionalDensity(
      std::span<const Fixation> previous_fixations,
      std::span<SparseCrossCorrelation> correlations = {}) const;

  Size image_size_;
  Size grid_size_;
  StridedImage scratch_;
  Tape tape_;
  // 1, followed by the weight of the term centered on the fixation at each lag before the latest
  // one.
  std::vector<Dual> weights_;
  // Pairs of a saliency map and its kernel, followed by the return kernel if the model has one.
  std::deque<DensityFactor> factors_;
};

}  // namespace visfit
