// Models gaze as a random walk on a saliency map, based on Geisel and Brockmann as presented by
// Haase and Strauch (2007). The terms of the option `with` are visfit's extensions.
#include <algorithm>
#include <cmath>

#include "core/base/text.h"
#include "core/io/directory.h"
#include "models/gaze/saliency.h"
#include "models/gaze/step_kernel.h"
#include "visfit/core/fields.h"
#include "visfit/core/input_error.h"
#include "visfit/core/operations.h"
#include "visfit/models/model.h"

namespace visfit {
namespace {

constexpr ParameterKind kReal = ParameterKind::kReal;

// Returns the size and the samples per pixel of a kernel that covers all offsets within `extent`.
SamplingGrid MakeOffsetGrid(Size extent, double cell_width) {
  return {{2 * extent.row_count - 1, 2 * extent.column_count - 1}, 1 / cell_width};
}

// A Gaussian weight centered on the image.
class CenterBias {
 public:
  explicit CenterBias(ParameterSet& parameters)
      : sigma_(parameters.DeclareParameter({.name = "centre.sigma",
                                            .initial_value = 250,
                                            .min = 20,
                                            .max = 1e4,
                                            .unit = "px",
                                            .description = "SD of the center bias"})),
        aspect_(parameters.DeclareParameter(
            {.name = "centre.aspect",
             .initial_value = 1,
             .min = 0.2,
             .max = 5,
             .description = "horizontal SD / vertical SD of the center bias",
             .is_fixed = true})) {}

  Tensor ComputeLogWeights(Tape& tape, const ImageGrid& grid, const ParameterValues& p) const {
    const Size size = grid.size;
    const auto make_squared_offsets = [&](bool is_vertical) {
      return tape.AddConstant(
          std::make_shared<FloatImage>(FloatImage::FromFunction(size, [&](int row, int column) {
            const double offset = is_vertical ? row - (size.row_count - 1) / 2.0
                                              : column - (size.column_count - 1) / 2.0;
            return offset * offset;
          })));
    };
    const Dual weight = -0.5 * grid.cell_width * grid.cell_width / (p[sigma_] * p[sigma_]);
    return ComputeWeightedSum(
        {make_squared_offsets(/*is_vertical=*/false), make_squared_offsets(/*is_vertical=*/true)},
        {weight, weight * p[aspect_] * p[aspect_]});
  }

 private:
  ParameterId sigma_;
  ParameterId aspect_;
};

// Weights saccades by their direction θ. The preference for horizontal saccades is a Gaussian of
// θ with an SD of 0.17 radians.
class DirectionBias {
 public:
  explicit DirectionBias(ParameterSet& parameters)
      : cardinal_weight_(parameters.DeclareParameter(
            {.name = "direction.cardinal",
             .kind = kReal,
             .initial_value = 0.1,
             .min = -2,
             .max = 2,
             .description = "weight of cos 4θ: cardinal versus oblique saccades"})),
        horizontal_weight_(parameters.DeclareParameter(
            {.name = "direction.horizontal",
             .kind = kReal,
             .initial_value = 0.3,
             .min = -2,
             .max = 3,
             .description = "weight of saccades within about 10 degrees of horizontal"})) {}

  Tensor ComputeWeights(Tape& tape, SamplingGrid offset_grid, const ParameterValues& p) const {
    const auto make_field = [&](auto function) {
      return MakeSpatialField(tape, offset_grid, function);
    };
    return Exp(ComputeWeightedSum(
        {make_field([](double x, double y) {
           return x == 0 && y == 0 ? 0 : std::cos(4 * std::atan2(y, x));
         }),
         make_field([](double x, double y) {
           return x == 0 ? 0 : std::exp(-0.5 * std::pow(std::atan(y / x) / 0.17, 2));
         })},
        {p[cardinal_weight_], p[horizontal_weight_]}));
  }

 private:
  ParameterId cardinal_weight_;
  ParameterId horizontal_weight_;
};

// Blurs peripheral saliency, and adds an unblurred foveal component with a separate exponent and
// weight.
class Foveation {
 public:
  explicit Foveation(ParameterSet& parameters)
      : fovea_sigma_(parameters.DeclareParameter({.name = "fovea.sigma",
                                                  .initial_value = 30,
                                                  .min = 8,
                                                  .max = 500,
                                                  .unit = "px",
                                                  .description = "SD of the foveal region"})),
        weight_(parameters.DeclareParameter(
            {.name = "fovea.weight",
             .initial_value = 1,
             .min = 0.01,
             .max = 100,
             .description = "weight of saccades within the foveal region"})),
        power_(parameters.DeclareParameter(
            {.name = "fovea.power",
             .kind = kReal,
             .initial_value = 0.7,
             .min = 0,
             .max = 3,
             .description = "exponent of saliency in the foveal region"})),
        blur_sigma_(parameters.DeclareParameter(
            {.name = "periphery.blur",
             .initial_value = 10,
             .min = 2,
             .max = 80,
             .unit = "px",
             .description = "SD of the blur of saliency in the periphery"})) {}

  // `offset_grid` is from `MakeOffsetGrid`, so its `pixels_per_degree` is in samples per pixel.
  void AddFovealComponent(const Tensor& log_saliency, SamplingGrid offset_grid,
                          const ParameterValues& p, FixationDensityTerms& terms) const {
    const auto evaluate_gaussian = [](double x, double y, auto sigma, auto weight) {
      return weight * exp(-0.5 * (x * x + y * y) / (sigma * sigma));
    };
    terms.kernels.push_back(terms.kernels[0] * MakeSpatialField(log_saliency.GetTape(), offset_grid,
                                                                evaluate_gaussian, p[fovea_sigma_],
                                                                p[weight_]));
    terms.saliency_maps = {
        ApplyBlur(terms.saliency_maps[0],
                  SymmetricFilter::MakeGaussian(p[blur_sigma_] * offset_grid.pixels_per_degree)),
        Exp(p[power_] * log_saliency)};
  }

 private:
  ParameterId fovea_sigma_;
  ParameterId weight_;
  ParameterId power_;
  ParameterId blur_sigma_;
};

// Increases the density near the positions of previous fixations.
class ReturnBias {
 public:
  explicit ReturnBias(ParameterSet& parameters)
      : sigma_(
            parameters.DeclareParameter({.name = "return.sigma",
                                         .initial_value = 25,
                                         .min = 4,
                                         .max = 200,
                                         .unit = "px",
                                         .description = "SD of the trace that a fixation leaves"})),
        last_weight_(parameters.DeclareParameter(
            {.name = "return.last",
             .kind = kReal,
             .initial_value = 3,
             .min = 0,
             .max = 100,
             .description = "weight of the trace of the last fixation"})),
        earlier_weight_(parameters.DeclareParameter(
            {.name = "return.earlier",
             .kind = kReal,
             .initial_value = 2,
             .min = 0,
             .max = 100,
             .description = "weight of the trace of the second-to-last fixation"})),
        decay_factor_(parameters.DeclareParameter(
            {.name = "return.memory",
             .kind = ParameterKind::kFraction,
             .initial_value = 0.9,
             .min = 0.01,
             .max = 1,
             .description = "fraction of a trace that remains after each later fixation"})) {}

  void AddReturnTerms(FixationDensityTerms& terms, Size max_grid_size, double cell_width,
                      const ParameterValues& p) const {
    constexpr size_t kHistoryLength = 16;
    // The Gaussian is shifted down to reach zero at 3 sigma, so the density is continuous in sigma
    // when the size of the kernel changes.
    const auto evaluate_gaussian = [](double x, double y, auto sigma) {
      const auto height = exp(-0.5 * (x * x + y * y) / (sigma * sigma)) - std::exp(-4.5);
      return height > 0.0 ? height : 0.0 * sigma;
    };
    const auto compute_extent = [&](int max_extent) {
      return static_cast<int>(
          std::min<double>(3 * p[sigma_].GetValue() / cell_width + 1, max_extent));
    };
    terms.return_kernel = MakeSpatialField(
        terms.kernels[0].GetTape(),
        MakeOffsetGrid(
            {compute_extent(max_grid_size.row_count), compute_extent(max_grid_size.column_count)},
            cell_width),
        evaluate_gaussian, p[sigma_]);
    terms.return_weights = {p[last_weight_], p[earlier_weight_]};
    while (terms.return_weights.size() < kHistoryLength)
      terms.return_weights.push_back(terms.return_weights.back() * p[decay_factor_]);
  }

 private:
  ParameterId sigma_;
  ParameterId last_weight_;
  ParameterId earlier_weight_;
  ParameterId decay_factor_;
};

class Scanpath final : public ModelBase<FixationDensity>, public ExternalResources {
 public:
  Scanpath(ConfigTable& config, ParameterSet& parameters)
      : ModelBase({.reimplementation_source = "Geisel and Brockmann"}),
        kernel_(config, parameters),
        saliency_(config, parameters) {
    const std::vector<std::string> valid_term_names = {"centre", "direction", "foveation",
                                                       "return"};
    const std::vector<std::string> term_names = config.GetStringList(
        "with", "additional terms, chosen from " + JoinStrings(valid_term_names));
    for (const std::string& term : term_names) {
      if (std::ranges::count(valid_term_names, term) == 0)
        throw InputError("{}: unknown term '{}'; {}", config.GetSourceLocation("with"), term,
                         FormatSuggestion(term, valid_term_names));
    }
    const auto has_term = [&](size_t term_index) {
      return std::ranges::count(term_names, valid_term_names[term_index]) > 0;
    };
    if (has_term(0)) center_bias_.emplace(parameters);
    if (has_term(1)) direction_bias_.emplace(parameters);
    if (has_term(2)) foveation_.emplace(parameters);
    if (has_term(3)) return_bias_.emplace(parameters);
  }

  void ResolveResources(const ModelEnvironment& environment) override {
    saliency_.ResolvePaths(environment.study_directory);
  }
  std::vector<FileChecksum> ComputeFileChecksums() const override {
    return saliency_.GetMapDirectory()
               ? std::vector{ComputeDirectoryChecksum(*saliency_.GetMapDirectory())}
               : std::vector<FileChecksum>();
  }

  std::string GetFeatureCacheKey() const override { return saliency_.GetFeatureCacheKey(); }
  std::optional<std::filesystem::path> GetSaliencyMapDirectory() const override {
    return saliency_.GetMapDirectory();
  }
  std::vector<FloatImage> ComputeFeatures(const EncodedImage& encoded_image,
                                          const ImageGrid& grid) const override {
    return saliency_.ComputeFeatures(encoded_image, grid);
  }

  FixationDensityTerms ComputeDensityTerms(Tape& tape, std::span<const FloatImage> features,
                                           const ImageGrid& grid, Size max_grid_size,
                                           const ParameterValues& p) const override {
    const SamplingGrid offset_grid = MakeOffsetGrid(max_grid_size, grid.cell_width);
    Tensor log_saliency = saliency_.ComputeLogSaliency(tape, features, grid, p);
    if (center_bias_) log_saliency = log_saliency + center_bias_->ComputeLogWeights(tape, grid, p);
    // The offset prevents single-precision underflow from making any position impossible.
    FixationDensityTerms terms{{Exp(log_saliency) + 1e-10},
                               {kernel_.ComputeKernel(tape, max_grid_size, grid.cell_width, p)}};
    if (direction_bias_)
      terms.kernels[0] = terms.kernels[0] * direction_bias_->ComputeWeights(tape, offset_grid, p);
    if (foveation_) foveation_->AddFovealComponent(log_saliency, offset_grid, p, terms);
    if (return_bias_) return_bias_->AddReturnTerms(terms, max_grid_size, grid.cell_width, p);
    return terms;
  }

 private:
  StepKernel kernel_;
  SaliencyModel saliency_;
  std::optional<CenterBias> center_bias_;
  std::optional<DirectionBias> direction_bias_;
  std::optional<Foveation> foveation_;
  std::optional<ReturnBias> return_bias_;
};

}  // namespace

ModelFactory MakeScanpathFactory() {
  return MakeModelFactory<Scanpath>(
      "scanpath", "gaze as a random walk in wavelet energy, with Levy or other steps");
}

}  // namespace visfit
