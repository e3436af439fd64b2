#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "visfit/core/image.h"
#include "visfit/core/parameters.h"
#include "visfit/core/tape.h"

namespace visfit {

// A grid of cells that covers an image. Each cell is approximately `cell_width` pixels wide.
struct ImageGrid {
  Size size;
  double cell_width;
};

// Given the current fixation y, the density of the next fixation x is proportional to
//
//   Σ_c saliency_maps[c](x) * kernels[c](x - y)
//       * (1 + Σ_k return_weights[k] * return_kernel(x - y_k))
//
// where y_k is the k-th fixation before y. All kernels have odd sizes, with zero offset at their
// center.
struct FixationDensityTerms {
  TensorList saliency_maps;
  TensorList kernels;
  std::optional<Tensor> return_kernel;
  std::vector<Dual> return_weights;
};

// A model of the probability density of the next fixation on an image.
class FixationDensity {
 public:
  static constexpr auto kDescription = "a density for the next fixation";

  virtual ~FixationDensity() = default;

  // Returns the cache key of the features, which are parameter-independent maps at grid resolution.
  // Models with equal keys share cached features. An empty key means that the model reads no image.
  virtual std::string GetFeatureCacheKey() const = 0;
  // Returns a directory of maps that the model reads instead of the stimulus images, if any. Each
  // map is named after its image.
  virtual std::optional<std::filesystem::path> GetSaliencyMapDirectory() const { return {}; }
  // Returns the features of the stimulus image, or of its map if there is a saliency map directory.
  virtual std::vector<FloatImage> ComputeFeatures(const EncodedImage& encoded_image,
                                                  const ImageGrid& grid) const = 0;

  // The returned kernels must cover all offsets within a grid of `max_grid_size`.
  virtual FixationDensityTerms ComputeDensityTerms(Tape& tape, std::span<const FloatImage> features,
                                                   const ImageGrid& grid, Size max_grid_size,
                                                   const ParameterValues& p) const = 0;
};

}  // namespace visfit
