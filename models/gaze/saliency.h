#pragma once

#include <filesystem>

#include "core/image/wavelet_frame.h"
#include "models/gaze/fixation_density.h"
#include "visfit/core/config_table.h"
#include "visfit/core/enum_names.h"
#include "visfit/core/files.h"

namespace visfit {

enum class SaliencyKind { kWaveletEnergy, kWeighted, kNone };

template <>
inline constexpr std::array kEnumNames<SaliencyKind> = {"wavelet-energy", "weighted", "none"};

// Computes log saliency as a weighted sum of features. It reads the options `saliency`, `maps`,
// `orientations` and `voices`.
class SaliencyModel {
 public:
  SaliencyModel(ConfigTable& config, ParameterSet& parameters);

  std::string GetFeatureCacheKey() const;
  // Returns the directory of user-supplied saliency maps, if one is configured.
  const std::optional<std::filesystem::path>& GetMapDirectory() const { return map_directory_; }
  void ResolvePaths(const std::filesystem::path& study_directory);
  // `encoded_image` is the stimulus image, or its user-supplied saliency map.
  std::vector<FloatImage> ComputeFeatures(const EncodedImage& encoded_image,
                                          const ImageGrid& grid) const;

  Tensor ComputeLogSaliency(Tape& tape, std::span<const FloatImage> features, const ImageGrid& grid,
                            const ParameterValues& p) const;

 private:
  SaliencyKind kind_;
  std::optional<std::filesystem::path> map_directory_;
  WaveletFrame frame_;
  std::vector<ParameterId> weights_;
};

}  // namespace visfit
