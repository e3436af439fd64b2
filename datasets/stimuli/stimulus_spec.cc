#include "datasets/stimuli/stimulus_spec.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>

#include "core/base/text.h"
#include "visfit/core/input_error.h"
#include "visfit/core/operations.h"
#include "visfit/core/random.h"

namespace visfit {
namespace {

using Kind = StimulusSpec::Kind;
using std::numbers::pi;

double ToRadians(double degrees) { return degrees * pi / 180; }

// Returns Gaussian noise with a flat spectrum within the passband and an RMS of 1.
FloatImage GenerateBandLimitedNoise(const StimulusSpec& spec, SamplingGrid grid) {
  const double min_frequency =
      std::isnan(spec.bandwidth) ? 0 : spec.frequency * std::exp2(-spec.bandwidth / 2);
  const double max_frequency = spec.frequency * std::exp2(std::fmax(spec.bandwidth, 0) / 2);
  RandomStream random(spec.seed);
  const FloatImage white_noise =
      FloatImage::FromFunction(grid.size, [&](int, int) { return random.SampleNormal(); });
  const FloatImage passband =
      FloatImage::FromFunction(GetFourierGainSize(grid.size), [&](int kx, int ky) {
        const double radial_frequency =
            grid.pixels_per_degree *
            std::hypot(
                static_cast<double>(kx) / grid.size.column_count,
                static_cast<double>(std::min(ky, grid.size.row_count - ky)) / grid.size.row_count);
        return radial_frequency > 0 && radial_frequency >= min_frequency &&
               radial_frequency <= max_frequency;
      });
  Tape tape;
  FloatImage noise = tape.CopyToHost(
      ApplyFourierFilter(tape.AddConstant(white_noise), tape.AddConstant(passband)));
  double sum_of_squares = 0;
  for (const float sample : noise.GetSamples()) sum_of_squares += sample * sample;
  if (sum_of_squares == 0)
    throw InputError(
        "the field is too small: it has no frequency within the passband of the noise, {:g} to "
        "{:g} c/deg",
        min_frequency, max_frequency);
  for (float& sample : noise.GetSamples())
    sample /=
        static_cast<float>(std::sqrt(sum_of_squares / static_cast<double>(grid.size.GetArea())));
  return noise;
}

}  // namespace

StimulusSpec::Kind ParseStimulusType(const std::string& name) {
  static const std::map<std::string, Kind> kKinds = {
      {"gabor", Kind::kGrating}, {"grating", Kind::kGrating}, {"plaid", Kind::kPlaid},
      {"edge", Kind::kEdge},     {"disc", Kind::kDisc},       {"disk", Kind::kDisc},
      {"noise", Kind::kNoise},   {"image", Kind::kImage}};
  const auto entry_iterator = kKinds.find(ToLowercase(name));
  if (entry_iterator != kKinds.end()) return entry_iterator->second;
  std::vector<std::string> names;
  names.reserve(kKinds.size());
  for (const auto& entry : kKinds) names.push_back(entry.first);
  throw InputError("unknown stimulus type '{}'; {}", name, FormatSuggestion(name, names));
}

void StimulusSpec::ValidateFields() const {
  const bool has_carrier = kind == Kind::kGrating || kind == Kind::kPlaid || kind == Kind::kNoise;
  if (has_carrier && std::isnan(frequency)) throw InputError("this stimulus needs a 'frequency'");
  if (kind == Kind::kDisc && std::isnan(size)) throw InputError("a disc needs a 'size'");
  if (kind == Kind::kImage && !image) throw InputError("this stimulus needs an 'image'");
}

double StimulusSpec::ComputeExtentDegrees() const {
  if (kind == Kind::kDisc) return size + std::max(size / 2, 1.0);
  const double extent = std::fmin(6 * sigma, size);
  return std::isnan(extent) ? 0 : extent;
}

double StimulusSpec::ComputeMaxFrequency() const {
  const double spectral_half_width = std::isnan(sigma) ? 0 : 2.5 / (2 * pi * sigma);
  if (kind == Kind::kImage) return 0;
  if (kind == Kind::kDisc) return std::max(1 / size, spectral_half_width);
  if (kind == Kind::kEdge) return spectral_half_width;
  return frequency * std::exp2(kind == Kind::kNoise ? std::fmax(bandwidth, 0) / 2 : 0) +
         spectral_half_width;
}

FloatImage StimulusSpec::RenderPattern(SamplingGrid grid) const {
  const double pixels_per_degree = grid.pixels_per_degree;
  if (ComputeMaxFrequency() >= pixels_per_degree / 2) {
    CheckInRange(
        /*location=*/"", "pixels_per_degree", pixels_per_degree,
        {.min = 2 * ComputeMaxFrequency(), .is_min_open = true},
        StrFormat("the stimulus reaches {:.3g} c/deg, and would alias", ComputeMaxFrequency()));
  }
  if (image && image->size() != grid.size)
    throw InputError(
        "the images of the target and the mask differ in size: {} × {} and {} × {} pixels",
        grid.size.column_count, grid.size.row_count, image->size().column_count,
        image->size().row_count);
  const FloatImage texture = kind == Kind::kNoise ? GenerateBandLimitedNoise(*this, grid)
                                                  : (image ? *image : FloatImage());
  // Returns the fraction of a pixel that is inside an edge, given the distance of its center from
  // the edge in degrees (positive inside).
  const auto compute_coverage = [&](double signed_distance) {
    return std::clamp(0.5 + signed_distance * pixels_per_degree, 0.0, 1.0);
  };
  const double cosine = std::cos(ToRadians(orientation));
  const double sine = std::sin(ToRadians(orientation));
  const int center_row = grid.size.row_count / 2;
  const int center_column = grid.size.column_count / 2;
  return FloatImage::FromFunction(grid.size, [&](int row, int column) {
    const double x = (column - center_column) / pixels_per_degree;
    const double y = (center_row - row) / pixels_per_degree;
    const double rotated_x = x * cosine + y * sine;
    const auto evaluate_carrier = [&](double position) {
      return std::cos(2 * pi * frequency * position + ToRadians(phase));
    };
    double window = std::isnan(sigma) ? 1 : std::exp(-(x * x + y * y) / (2 * sigma * sigma));
    if (kind == Kind::kDisc) return window * compute_coverage(size / 2 - std::hypot(x, y));
    if (!std::isnan(size) && size * pixels_per_degree < grid.size.column_count)
      window *= compute_coverage(size / 2 - std::abs(x)) * compute_coverage(size / 2 - std::abs(y));
    if (kind == Kind::kGrating) return window * evaluate_carrier(rotated_x);
    if (kind == Kind::kPlaid)
      return window * (evaluate_carrier(rotated_x) + evaluate_carrier(y * cosine - x * sine)) / 2;
    return window *
           (kind == Kind::kEdge ? 2 * compute_coverage(rotated_x) - 1 : texture(row, column));
  });
}

}  // namespace visfit
