#include "datasets/motion/rendering.h"

#include <algorithm>
#include <cmath>
#include <mutex>
#include <numbers>

#include "visfit/core/operations.h"
#include "visfit/core/random.h"

namespace visfit {
namespace {

constexpr int kSupersamplingFactor = 4;

double ComputeDotProduct(Point2d a, Point2d b) { return a.real() * b.real() + a.imag() * b.imag(); }

class Canvas {
 public:
  explicit Canvas(const Video& video)
      : size_(video.size), degrees_per_pixel_(1 / video.pixels_per_degree) {}

  // Renders `get_intensity(position) + background`. `get_clearance(position)` returns a radius
  // within which the intensity is zero, so that empty blocks can be skipped.
  template <typename IntensityFunction, typename ClearanceFunction>
  FloatImage RenderImage(const IntensityFunction& get_intensity,
                         const ClearanceFunction& get_clearance, double background) const {
    constexpr int kBlockSize = 8;
    const auto is_block_empty = [&](int row, int column, int side_length) {
      return get_clearance(ToPosition(row + side_length / 2.0, column + side_length / 2.0)) >
             side_length * degrees_per_pixel_ / std::numbers::sqrt2;
    };
    FloatImage unblurred_image(size_);
    for (int top = 0; top < size_.row_count; top += kBlockSize) {
      for (int left = 0; left < size_.column_count; left += kBlockSize) {
        if (is_block_empty(top, left, kBlockSize)) continue;
        for (int row = top; row < std::min(top + kBlockSize, size_.row_count); ++row) {
          for (int column = left; column < std::min(left + kBlockSize, size_.column_count);
               ++column)
            unblurred_image(row, column) =
                is_block_empty(row, column, 1) ? 0 : ComputePixelMean(row, column, get_intensity);
        }
      }
    }
    Tape tape;
    return tape.CopyToHost(
        ApplyBlur(tape.AddConstant(unblurred_image), SymmetricFilter::MakeGaussian(1)) +
        background);
  }

 private:
  Point2d ToPosition(double row, double column) const {
    return {(column - size_.column_count / 2.0) * degrees_per_pixel_,
            (size_.row_count / 2.0 - row) * degrees_per_pixel_};
  }

  template <typename IntensityFunction>
  float ComputePixelMean(int row, int column, const IntensityFunction& get_intensity) const {
    double sum = 0;
    for (int i = 0; i < kSupersamplingFactor; ++i) {
      for (int j = 0; j < kSupersamplingFactor; ++j)
        sum += get_intensity(ToPosition(row + (i + 0.5) / kSupersamplingFactor,
                                        column + (j + 0.5) / kSupersamplingFactor));
    }
    return static_cast<float>(sum / (kSupersamplingFactor * kSupersamplingFactor));
  }

  Size size_;
  double degrees_per_pixel_;
};

double ComputeSquaredDistanceToLines(const MovingLines& shape, Point2d position) {
  double min_squared_distance = kInfinity;
  for (const auto& [from, to] : shape.lines) {
    const Point2d segment = to - from;
    const Point2d offset = position - from -
                           std::clamp(ComputeDotProduct(position - from, segment) /
                                          ComputeDotProduct(segment, segment),
                                      0.0, 1.0) *
                               segment;
    min_squared_distance = std::min(min_squared_distance, ComputeDotProduct(offset, offset));
  }
  return min_squared_distance;
}

bool IsInFilledInterior(const MovingLines& shape, Point2d position) {
  return shape.is_filled && std::ranges::all_of(shape.lines, [&](const auto& line) {
           return ComputeDotProduct(position - line.first,
                                    (line.second - line.first) * Point2d(0, 1)) >= 0;
         });
}

// Returns a pseudorandom sign, -1 or 1, that is constant within each check of 4 × 4 pixels.
double GetCheckSign(Point2d pixel_position) {
  const auto to_check_index = [](double x) {
    return static_cast<uint64_t>(std::llround(std::floor(x / 4)));
  };
  return RandomStream(1)
                     .DeriveSubstream(to_check_index(pixel_position.real()))
                     .DeriveSubstream(to_check_index(pixel_position.imag()))
                     .SampleIndex(2) == 0
             ? -1
             : 1;
}

}  // namespace

// Each frame is a weighted sum of a sine-phase and a cosine-phase image, which are rendered on
// first use.
FrameRenderer MakeFrameRenderer(const DriftingGrating& grating, const Video& video) {
  struct QuadratureCache {
    std::once_flag render_flag;
    std::vector<FloatImage> images;
  };
  return [grating, canvas = Canvas(video),
          cycles_per_frame = grating.temporal_frequency_hz / video.frames_per_second,
          cache = std::make_shared<QuadratureCache>()](int frame_index) {
    constexpr double kTwoPi = 2 * std::numbers::pi;
    std::call_once(cache->render_flag, [&] {
      for (const double phase : {0.0, 0.25}) {
        cache->images.push_back(canvas.RenderImage(
            [&](Point2d position) {
              return grating.is_inside_aperture(position)
                         ? std::sin(
                               kTwoPi *
                               (ComputeDotProduct(grating.spatial_frequency, position) + phase))
                         : 0;
            },
            [](Point2d /*position*/) { return 0; }, 0));
      }
    });
    const Point2d weights =
        std::polar(grating.contrast / 2, -kTwoPi * cycles_per_frame * frame_index);
    Tape tape;
    return tape.CopyToHost(
        ComputeWeightedSum({tape.AddConstant(cache->images[0]), tape.AddConstant(cache->images[1])},
                           {weights.real(), weights.imag()}, 0.5));
  };
}

FrameRenderer MakeFrameRenderer(const MovingLines& shape, const Video& video) {
  return [shape, video, canvas = Canvas(video)](int frame_index) {
    const Point2d center =
        shape.velocity * ((frame_index - (video.frame_count - 1) / 2.0) / video.frames_per_second);
    const double radius = shape.line_width / 2;
    return canvas.RenderImage(
        [&](Point2d position) {
          if (ComputeSquaredDistanceToLines(shape, position - center) <= radius * radius)
            return shape.contrast / 2;
          return IsInFilledInterior(shape, position - center)
                     ? shape.contrast / 2 *
                           GetCheckSign((position - center) * video.pixels_per_degree)
                     : 0;
        },
        [&](Point2d position) {
          return IsInFilledInterior(shape, position - center)
                     ? 0
                     : std::sqrt(ComputeSquaredDistanceToLines(shape, position - center)) - radius;
        },
        0.5);
  };
}

}  // namespace visfit
