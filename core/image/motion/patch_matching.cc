// A frame is split into one polyphase plane for each pixel position within a cell. Every shift and
// every patch tap is then a pointer into such a plane, and all computation is in long weighted
// sums.
#include "core/image/motion/patch_matching.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "core/tensor/kernels/linear.h"
#include "core/tensor/kernels/pointwise.h"
#include "core/tensor/kernels/row_pointers.h"
#include "core/tensor/strip_pool.h"

namespace visfit {
namespace {

using kernels::GetLinearKernels;

int FloorDivide(int a, int b) { return static_cast<int>(std::floor(static_cast<double>(a) / b)); }

// The row-major layout of a lattice with a border of `border` cells.
struct PaddedLattice {
  PaddedLattice(const CellLattice& inner_lattice, int border_cell_count)
      : lattice(inner_lattice),
        border(border_cell_count),
        stride(inner_lattice.size.column_count + 2 * border_cell_count) {}

  // Returns the index difference between cells that are `row_offset` rows and `column_offset`
  // columns apart.
  ptrdiff_t GetOffset(int row_offset, int column_offset) const {
    return ptrdiff_t{row_offset} * stride + column_offset;
  }
  size_t GetCellCount() const { return GetOffset(lattice.size.row_count + 2 * border, 0); }
  // Returns the length of the index range that covers the inner cells and `border_cell_count` cells
  // around them.
  size_t GetSpanLength(int border_cell_count) const {
    return GetOffset(lattice.size.row_count + 2 * border_cell_count - 1,
                     lattice.size.column_count + 2 * border_cell_count);
  }

  CellLattice lattice;
  int border;
  int stride;
};

class PolyphaseFrame {
 public:
  PolyphaseFrame(const FloatImage& frame, const PaddedLattice& padded_lattice)
      : padded_lattice_(padded_lattice),
        spacing_(padded_lattice.lattice.spacing),
        samples_(padded_lattice.GetCellCount() * spacing_ * spacing_) {
    const auto [row_count, column_count] = frame.size();
    float* out = samples_.data();
    for (int phase_index = 0; phase_index < spacing_ * spacing_; ++phase_index) {
      for (int row = -padded_lattice.border;
           row < padded_lattice.lattice.size.row_count + padded_lattice.border; ++row) {
        const float* const in =
            &frame(std::clamp(padded_lattice.lattice.top + row * spacing_ + phase_index / spacing_,
                              0, row_count - 1),
                   0);
        const int first_column =
            padded_lattice.lattice.left - padded_lattice.border * spacing_ + phase_index % spacing_;
        for (int k = 0; k < padded_lattice.stride; ++k)
          *out++ = in[std::clamp(first_column + k * spacing_, 0, column_count - 1)];
      }
    }
  }

  // Appends the four terms of the bilinear interpolation at (dx, dy) pixels from the first pixel of
  // each cell.
  void AddBilinearTerms(double dy, double dx, kernels::RowPointers& inputs,
                        std::vector<float>& weights) const {
    const int top = static_cast<int>(std::floor(dy));
    const int left = static_cast<int>(std::floor(dx));
    for (const int y : {top, top + 1}) {
      for (const int x : {left, left + 1}) {
        const int row = FloorDivide(y, spacing_);
        const int column = FloorDivide(x, spacing_);
        const int phase_index = (y - row * spacing_) * spacing_ + x - column * spacing_;
        inputs.push_back(samples_.data() + phase_index * padded_lattice_.GetCellCount() +
                         padded_lattice_.GetOffset(padded_lattice_.border + row,
                                                   padded_lattice_.border + column));
        weights.push_back(static_cast<float>((1 - std::abs(y - dy)) * (1 - std::abs(x - dx))));
      }
    }
  }

 private:
  const PaddedLattice& padded_lattice_;
  int spacing_;
  ScratchBuffer samples_;
};

// Returns the normalized Gaussian taps of the patch along one axis, at two positions in each cell
// within `cell_radius`.
std::vector<float> ComputePatchTaps(int cell_radius, int spacing, double sigma) {
  std::vector<float> taps;
  const double min_distance = spacing / 4.0;
  for (int k = -2 * cell_radius; k < 2 * cell_radius + 2; ++k) {
    const double distance = (k - 0.5) * spacing / 2;
    taps.push_back(static_cast<float>(
        std::exp((min_distance * min_distance - distance * distance) / (2 * sigma * sigma))));
  }
  const float sum = std::accumulate(taps.begin(), taps.end(), 0.0F);
  for (float& tap : taps) tap /= sum;
  return taps;
}

class PatchMatcher {
 public:
  PatchMatcher(const FloatImage& previous_frame, const FloatImage& current_frame,
               const CellLattice& lattice, const PatchMatchingOptions& options)
      : cell_radius_(static_cast<int>(std::lround(3 * options.sigma / lattice.spacing - 0.01))),
        padded_lattice_(
            lattice,
            cell_radius_ + 1 + static_cast<int>(VelocityGrid::kMaxSpeed + 1) / lattice.spacing),
        taps_(ComputePatchTaps(cell_radius_, lattice.spacing, options.sigma)),
        exponent_scale_(
            static_cast<float>(-0.5 / (options.luminance_sigma * options.luminance_sigma))),
        current_phases_(current_frame, padded_lattice_),
        scratch_planes_(8 * (padded_lattice_.GetCellCount() + kPaddingSampleCount)) {
    const PolyphaseFrame previous_phases(previous_frame, padded_lattice_);
    for (int position_index = 0; position_index < 4; ++position_index)
      SampleFrame(previous_phases, position_index, 0, 0, nullptr, GetScratchPlane(position_index));
  }

  const PaddedLattice& GetPaddedLattice() const { return padded_lattice_; }

  // Writes exp(`exponent_scale_` · d) for each cell to `out`, with the stride of the padded
  // lattice. d is the mean squared difference over the patch at a displacement of (dx, dy) pixels.
  void MatchDisplacement(double dy, double dx, float* out) {
    for (int row = 0; row < 2; ++row) {
      for (int column = 0; column < 2; ++column) {
        float* const squares = GetScratchPlane(4 + column);
        SampleFrame(current_phases_, 2 * row + column, dy, dx, GetScratchPlane(2 * row + column),
                    squares);
        kernels::GetPointwiseKernels().MultiplySamples(padded_lattice_.GetSpanLength(cell_radius_),
                                                       squares, squares, squares);
      }
      SumPatch(4, 1,
               padded_lattice_.GetSpanLength(cell_radius_) - 2 * static_cast<size_t>(cell_radius_),
               GetScratchPlane(6 + row));
    }
    SumPatch(6, padded_lattice_.stride, padded_lattice_.GetSpanLength(0), out);
    kernels::GetPointwiseKernels().ComputeExponential(padded_lattice_.GetSpanLength(0), out,
                                                      exponent_scale_, out);
  }

 private:
  float* GetScratchPlane(int plane_index) const {
    return scratch_planes_.data() +
           plane_index * (padded_lattice_.GetCellCount() + kPaddingSampleCount);
  }

  // Samples `frame` at position `position_index` (0 to 3) of each cell, displaced by (dx, dy), and
  // subtracts `subtrahend` unless it is null.
  void SampleFrame(const PolyphaseFrame& frame, int position_index, double dy, double dx,
                   const float* subtrahend, float* out) {
    const auto get_offset = [&](int half_cell_index) {
      return (half_cell_index + 0.5 - 2 * cell_radius_) * padded_lattice_.lattice.spacing / 2 - 0.5;
    };
    inputs_.clear();
    weights_.clear();
    frame.AddBilinearTerms(get_offset(position_index / 2) + dy, get_offset(position_index % 2) + dx,
                           inputs_, weights_);
    if (subtrahend != nullptr) {
      inputs_.push_back(subtrahend);
      weights_.push_back(-1);
    }
    GetLinearKernels().ComputeWeightedSum(padded_lattice_.GetSpanLength(cell_radius_),
                                          inputs_.data(), weights_, 0, out);
  }

  // Applies the patch taps along one axis, alternating between scratch planes `first_plane_index`
  // and `first_plane_index` + 1. Adjacent cells along that axis are `step` samples apart.
  void SumPatch(int first_plane_index, size_t step, size_t sample_count, float* out) {
    inputs_.clear();
    for (size_t k = 0; k < taps_.size(); ++k)
      inputs_.push_back(GetScratchPlane(first_plane_index + static_cast<int>(k % 2)) +
                        k / 2 * step);
    GetLinearKernels().ComputeWeightedSum(sample_count, inputs_.data(), taps_, 0, out);
  }

  int cell_radius_;  // The number of cells that the patch covers on each side of its center cell.
  PaddedLattice padded_lattice_;
  std::vector<float> taps_;
  float exponent_scale_;
  PolyphaseFrame current_phases_;
  // Eight planes: four of the previous frame, two of squared differences, and two of their
  // horizontal sums.
  ScratchBuffer scratch_planes_;
  kernels::RowPointers inputs_;
  std::vector<float> weights_;
};

}  // namespace

CellLattice ComputeActiveBoundingBox(const Video& video, int spacing, double margin) {
  constexpr float kBackgroundTolerance = 1e-5F;
  std::vector<bool> is_row_active(video.size.row_count);
  std::vector<float> column_deviations(video.size.column_count);
  const float background = video.get_frame(0)(0, 0);
  for (int frame_index = 0; frame_index < video.frame_count; ++frame_index) {
    const FloatImage frame = video.get_frame(frame_index);
    for (int row = 0; row < video.size.row_count; ++row) {
      int active_pixel_count = 0;
      for (int column = 0; column < video.size.column_count; ++column) {
        const float deviation = std::abs(frame(row, column) - background);
        column_deviations[column] = std::max(column_deviations[column], deviation);
        active_pixel_count += deviation > kBackgroundTolerance ? 1 : 0;
      }
      if (active_pixel_count > 0) is_row_active[row] = true;
    }
  }
  CellLattice lattice = CellLattice::CoverFrame(video.size, spacing);
  const auto trim_axis = [&](const auto& activity, int& first_pixel_index, int& cell_count) {
    const auto is_active = [](auto value) { return value > kBackgroundTolerance; };
    const auto count_trimmable_cells = [&](auto blank_pixel_count) {
      return std::clamp(
          static_cast<int>((static_cast<double>(blank_pixel_count) - margin) / spacing) - 1, 0,
          (cell_count - 1) / 2);
    };
    const int leading_cell_count = count_trimmable_cells(
        std::find_if(activity.begin(), activity.end(), is_active) - activity.begin());
    cell_count -=
        leading_cell_count +
        count_trimmable_cells(std::find_if(activity.rbegin(), activity.rend(), is_active) -
                              activity.rbegin());
    first_pixel_index += leading_cell_count * spacing;
  };
  trim_axis(is_row_active, lattice.top, lattice.size.row_count);
  trim_axis(column_deviations, lattice.left, lattice.size.column_count);
  return lattice;
}

VelocityPopulation MatchVelocities(const FloatImage& previous_frame,
                                   const FloatImage& current_frame, const CellLattice& lattice,
                                   const VelocityGrid& grid, const PatchMatchingOptions& options) {
  constexpr int kBatchSize = 16;
  PatchMatcher matcher(previous_frame, current_frame, lattice, options);
  const size_t plane_stride = matcher.GetPaddedLattice().GetCellCount() + kPaddingSampleCount;
  const ScratchBuffer batch_planes(kBatchSize * plane_stride);
  VelocityPopulation matches(lattice, grid);
  for (int first_velocity_index = 0; first_velocity_index < grid.GetVelocityCount();
       first_velocity_index += kBatchSize) {
    std::array<const float*, kBatchSize> planes{};
    for (int k = 0; k < kBatchSize; ++k) {
      matcher.MatchDisplacement(grid.GetVelocityY(first_velocity_index + k),
                                grid.GetVelocityX(first_velocity_index + k),
                                batch_planes.data() + k * plane_stride);
      planes.at(k) = batch_planes.data() + k * plane_stride;
    }
    matches.SetVelocityPlanes(first_velocity_index, planes, matcher.GetPaddedLattice().stride);
  }
  // The 1e-6 offset keeps rounding errors in a blank patch from counting as a match.
  const CellValues shifts =
      TransformCellValues(ComputeMeanActivity(matches), [](float mean) { return -mean - 1e-6; });
  matches.ShiftAndScale(shifts, TransformCellValues(shifts, [](float /*shift*/) { return 1; }), 0);
  return matches;
}

}  // namespace visfit
