#include "models/gaze/saliency.h"

#include <algorithm>
#include <cmath>

#include "core/tensor/fft.h"
#include "visfit/core/input_error.h"
#include "visfit/core/operations.h"

namespace visfit {
namespace {

// The wavelet transform uses two samples per cell. `kMaxFrequency`, in radians per sample, is a
// wavelength of two cells.
constexpr int kSamplesPerCell = 2;
constexpr double kMaxFrequency = std::numbers::pi / 2;

// An image channel with mirror padding, which prevents wraparound in the wavelet transform.
class PaddedChannel {
 public:
  PaddedChannel(const Tensor& x, Size grid_size, int margin)
      : grid_size_(grid_size), margin_(margin), spectrum_(PadImage(x), kSamplesPerCell) {}

  // Returns the squared magnitudes for each orientation of `frame`, summed over the scales of
  // `octave`.
  TensorList ComputeEnergies(Tape& tape, const WaveletFrame& frame, int octave) const {
    std::vector<std::shared_ptr<FloatImage>> sums;
    for (size_t k = 0;
         const GaborBand& band : frame.MakeBands(1, std::ldexp(kMaxFrequency, -octave))) {
      if (std::ssize(sums) < frame.orientation_count)
        sums.push_back(std::make_shared<FloatImage>(grid_size_));
      const QuadraturePair coefficients = spectrum_.FilterBand(band);
      FloatImage& sum = *sums[k++ % frame.orientation_count];
      for (int row = 0; row < grid_size_.row_count; ++row) {
        const float* const even = &coefficients.even(margin_ + row, margin_);
        const float* const odd = &coefficients.odd(margin_ + row, margin_);
        float* const sum_row = &sum(row, 0);
        for (int column = 0; column < grid_size_.column_count; ++column)
          sum_row[column] += even[column] * even[column] + odd[column] * odd[column];
      }
    }
    TensorList energies;
    for (std::shared_ptr<FloatImage>& sum : sums)
      energies.push_back(tape.AddConstant(std::move(sum)));
    return energies;
  }

 private:
  FloatImage PadImage(const Tensor& x) const {
    const auto compute_padded_length = [&](int cell_count) {
      return kSamplesPerCell * GetNextFastFftLength(cell_count + 2 * margin_ - 1);
    };
    const int offset = -kSamplesPerCell * margin_;
    return x.GetTape().CopyToHost(
        CropWithMirrorPadding(x, offset, offset,
                              {compute_padded_length(grid_size_.row_count),
                               compute_padded_length(grid_size_.column_count)}));
  }

  Size grid_size_;
  int margin_;  // In cells.
  GaborSpectrum spectrum_;
};

Tensor SumTensors(const TensorList& summands) {
  return ComputeWeightedSum(summands, std::vector<Dual>(summands.size(), 1));
}

double ComputeSampleMean(const Tensor& x) {
  return EvaluateReduction(SumSamples(x)).GetValue() / static_cast<double>(x.size().GetArea());
}

// Returns ln(x / scale + 0.01). An input that is only rounding noise yields a flat map.
FloatImage ComputeNormalizedLog(const Tensor& x, double scale) {
  FloatImage log_image = x.GetTape().CopyToHost(x);
  for (float& sample : log_image.GetSamples())
    sample = static_cast<float>(std::log(sample / (scale + 1e-10) + 0.01));
  return log_image;
}
FloatImage ComputeNormalizedLog(const Tensor& x) {
  return ComputeNormalizedLog(x, ComputeSampleMean(x));
}

// Returns the normalized logarithm of a user-supplied saliency map. Floating-point maps may have
// any scale, and may be slightly negative after resampling. Throws `InputError` if the minimum is
// below -mean / 2, or if the mean is 0.
FloatImage ComputeLogMap(Tape& tape, const EncodedImage& encoded_image, Size grid_size) {
  const Tensor map = ResampleByArea(encoded_image.IsAbsoluteLuminance()
                                        ? ComputeLuminance(tape, {encoded_image, {}}, 1)
                                        : ComputeLuma(tape, {encoded_image, {}}),
                                    grid_size);
  const double mean = ComputeSampleMean(map);
  if (-encoded_image.min_unclamped_value > mean / 2)
    throw InputError(
        "the saliency map has a minimum of {:.3g}, but must be a density; save the exponential of "
        "a log density or of z-scores",
        encoded_image.min_unclamped_value);
  if (mean == 0) throw InputError("the saliency map is zero everywhere");
  return ComputeNormalizedLog(1 / mean * map, 1);
}

struct FeatureSpec {
  const char* name;
  double initial_value;
  const char* description;
};

// The order matches the result of `ComputeWeightedFeatures`.
constexpr std::array<FeatureSpec, 14> kFeatures = {
    {{"energy.0", 0.2, "exponent of luminance energy at wavelengths of 1 to 2 cells"},
     {"energy.1", 0.2, "exponent of luminance energy at 2 to 4 cells"},
     {"energy.2", 0.1, "exponent of luminance energy at 4 to 8 cells"},
     {"energy.3", 0, "exponent of luminance energy at 8 to 16 cells"},
     {"red_green.fine", 0, "exponent of red-green energy at 2 to 4 cells"},
     {"red_green.coarse", 0, "exponent of red-green energy at 4 to 16 cells"},
     {"blue_yellow", 0, "exponent of blue-yellow energy at 2 to 8 cells"},
     {"corners", 0, "exponent of the energy orthogonal to the dominant orientation"},
     {"surround", 0, "exponent of the energy within about 8 cells"},
     {"redness", 0, "weight of red - green"},
     {"saturation", 0, "weight of the chromatic distance from gray"},
     {"yellowness", 0, "weight of yellow - blue"},
     {"lightness", 0, "weight of the gray level"},
     {"extremes", 0, "weight of the gray level's squared distance from mid-gray"}}};

std::vector<FloatImage> ComputeWeightedFeatures(const TensorList& rgb, const WaveletFrame& frame,
                                                Size grid_size) {
  constexpr int kMargin = 16;
  Tape& tape = rgb[0].GetTape();
  const Tensor gray = ComputeWeightedSum(rgb, {0.299, 0.587, 0.114});
  const Tensor red_green = rgb[0] - rgb[1];
  const Tensor yellow_blue = ComputeWeightedSum(rgb, {0.5, 0.5, -1});
  const PaddedChannel gray_channel(gray, grid_size, kMargin);
  std::vector<TensorList> octave_energies;
  std::vector<FloatImage> features;
  for (int octave = -1; octave < 3; ++octave)
    features.push_back(ComputeNormalizedLog(SumTensors(
        octave_energies.emplace_back(gray_channel.ComputeEnergies(tape, frame, octave)))));
  // The offset is relative to the luminance energy, so that chromatic noise in a gray image has no
  // effect.
  const double energy_offset = ComputeSampleMean(SumTensors(octave_energies[1])) / 100;
  const auto add_color_feature = [&](const PaddedChannel& channel,
                                     std::initializer_list<int> octaves) {
    TensorList summands;
    for (const int octave : octaves)
      summands.push_back(SumTensors(channel.ComputeEnergies(tape, frame, octave)));
    features.push_back(ComputeNormalizedLog(
        SumTensors(summands), ComputeSampleMean(SumTensors(summands)) + energy_offset));
  };
  const PaddedChannel red_green_channel(red_green, grid_size, kMargin);
  add_color_feature(red_green_channel, {0});
  add_color_feature(red_green_channel, {1, 2});
  add_color_feature({yellow_blue, grid_size, kMargin}, {0, 1});

  TensorList orthogonal_products;
  for (int orientation = 0; orientation < frame.orientation_count; ++orientation)
    orthogonal_products.push_back(
        octave_energies[1][orientation] *
        octave_energies[1][(orientation + frame.orientation_count / 2) % frame.orientation_count]);
  features.push_back(ComputeNormalizedLog(ComputePower(SumTensors(orthogonal_products), 0.5)));
  features.push_back(ComputeNormalizedLog(ApplyBlur(
      ComputePower(SumTensors(octave_energies[1]), 0.5), SymmetricFilter::MakeGaussian(8))));
  const auto downsample_to_grid = [](const Tensor& x) { return AverageBlocks(x, kSamplesPerCell); };
  const Tensor lightness = downsample_to_grid(gray) + -0.5;
  const TensorList color_features = {
      downsample_to_grid(red_green),
      ComputePower(
          ComputeSumOfSquares({downsample_to_grid(red_green), downsample_to_grid(yellow_blue)}),
          0.5),
      downsample_to_grid(yellow_blue), lightness, lightness * lightness};
  for (const Tensor& color_feature : color_features)
    features.push_back(tape.CopyToHost(color_feature));
  return features;
}

}  // namespace

SaliencyModel::SaliencyModel(ConfigTable& config, ParameterSet& parameters)
    : kind_(config.GetEnum<SaliencyKind>(
          "saliency",
          "saliency features: total wavelet energy, or a weight for each scale and color")),
      map_directory_(config.GetString(
          "maps",
          "directory of saliency maps with the file names of the images; replaces 'saliency'")),
      frame_{config.GetInt("orientations", {2, 32}, "number of wavelet orientations; by default 12")
                 .value_or(12),
             config.GetInt("voices", {1, 8}, "number of wavelet scales per octave; by default 3")
                 .value_or(3)} {
  if (map_directory_ && kind_ != SaliencyKind::kWaveletEnergy)
    throw InputError("{}: 'maps' and 'saliency' are mutually exclusive, got saliency = '{}'",
                     config.GetSourceLocation("maps"), GetEnumName(kind_));
  if (kind_ == SaliencyKind::kWaveletEnergy)
    weights_ = {parameters.DeclareParameter({.name = "saliency.exponent",
                                             .kind = ParameterKind::kReal,
                                             .initial_value = 0.5,
                                             .min = -2,
                                             .max = 5,
                                             .description = "exponent of the saliency map"})};
  if (kind_ != SaliencyKind::kWeighted) return;
  for (const auto& [name, initial_value, description] : kFeatures)
    weights_.push_back(parameters.DeclareParameter({.name = std::string("saliency.") + name,
                                                    .kind = ParameterKind::kReal,
                                                    .initial_value = initial_value,
                                                    .min = -8,
                                                    .max = 8,
                                                    .description = description}));
}

std::string SaliencyModel::GetFeatureCacheKey() const {
  if (map_directory_) return "maps in " + map_directory_->string();
  return kind_ == SaliencyKind::kNone
             ? ""
             : StrFormat("{} {} {}", GetEnumName(kind_), frame_.orientation_count,
                         frame_.scales_per_octave);
}

void SaliencyModel::ResolvePaths(const std::filesystem::path& study_directory) {
  if (map_directory_) map_directory_ = study_directory / *map_directory_;
}

std::vector<FloatImage> SaliencyModel::ComputeFeatures(const EncodedImage& encoded_image,
                                                       const ImageGrid& grid) const {
  Tape tape;
  const CalibratedImage image(encoded_image, {});
  if (map_directory_) return {ComputeLogMap(tape, encoded_image, grid.size)};
  const Size size{kSamplesPerCell * grid.size.row_count, kSamplesPerCell * grid.size.column_count};
  if (kind_ == SaliencyKind::kWeighted) {
    TensorList rgb = ComputeRgbChannels(tape, image);
    for (Tensor& channel : rgb) channel = ResampleByArea(channel, size);
    tape.Materialize(rgb);
    return ComputeWeightedFeatures(rgb, frame_, grid.size);
  }
  const PaddedChannel gray(1.0 / 255 * ResampleByArea(ComputeLuma(tape, image), size), grid.size,
                           /*margin=*/13);
  TensorList octave_energies;
  for (int octave = 0; octave < 3; ++octave)
    octave_energies.push_back(SumTensors(gray.ComputeEnergies(tape, frame_, octave)));
  return {ComputeNormalizedLog(SumTensors(octave_energies))};
}

Tensor SaliencyModel::ComputeLogSaliency(Tape& tape, std::span<const FloatImage> features,
                                         const ImageGrid& grid, const ParameterValues& p) const {
  if (weights_.empty()) return tape.AddConstant(std::make_shared<FloatImage>(grid.size));
  TensorList feature_tensors;
  std::vector<Dual> weights;
  for (const FloatImage& feature : features) {
    weights.push_back(p[weights_[feature_tensors.size()]]);
    feature_tensors.push_back(tape.AddConstant(feature));
  }
  return ComputeWeightedSum(feature_tensors, std::move(weights));
}

}  // namespace visfit
