#include "core/image/motion/spatial_pooling.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "core/tensor/kernels/linear.h"
#include "core/tensor/kernels/row_pointers.h"
#include "core/tensor/strip_pool.h"
#include "visfit/core/operations.h"

namespace visfit {
namespace {

// The cell positions of a lattice along one axis, in pixels.
struct LatticeAxis {
  int cell_count;
  int spacing;
  int first_pixel_index;

  double GetCellCenter(int cell_index) const {
    return first_pixel_index + (cell_index + 0.5) * spacing;
  }
};

LatticeAxis GetRowAxis(const CellLattice& lattice) {
  return {lattice.size.row_count, lattice.spacing, lattice.top};
}
LatticeAxis GetColumnAxis(const CellLattice& lattice) {
  return {lattice.size.column_count, lattice.spacing, lattice.left};
}

// The weights of consecutive source cells for one target cell.
struct PoolingWindow {
  int first_cell_index;
  std::vector<float> weights;
};

void NormalizeWeights(std::vector<float>& weights) {
  const float sum = std::accumulate(weights.begin(), weights.end(), 0.0F);
  for (float& weight : weights) weight /= sum;
}

// Returns one normalized window per target cell. `compute_weight(distance)` is evaluated for
// distances up to `radius` pixels.
template <typename WeightFunction>
std::vector<PoolingWindow> ComputePoolingWindows(LatticeAxis source_axis, LatticeAxis target_axis,
                                                 double radius,
                                                 const WeightFunction& compute_weight) {
  std::vector<PoolingWindow> windows;
  windows.reserve(target_axis.cell_count);
  for (int cell_index = 0; cell_index < target_axis.cell_count; ++cell_index) {
    const double position = (target_axis.GetCellCenter(cell_index) - source_axis.GetCellCenter(0)) /
                            source_axis.spacing;
    const int first_source_index =
        static_cast<int>(std::ceil(position - radius / source_axis.spacing));
    const int last_source_index =
        static_cast<int>(std::floor(position + radius / source_axis.spacing));
    const auto clamp_cell_index = [&](int k) {
      return std::clamp(k, 0, source_axis.cell_count - 1);
    };
    PoolingWindow& window = windows.emplace_back(
        PoolingWindow{clamp_cell_index(first_source_index),
                      std::vector<float>(clamp_cell_index(last_source_index) -
                                         clamp_cell_index(first_source_index) + 1)});
    for (int k = first_source_index; k <= last_source_index; ++k)
      window.weights[clamp_cell_index(k) - window.first_cell_index] +=
          static_cast<float>(compute_weight((k - position) * source_axis.spacing));
    NormalizeWeights(window.weights);
  }
  return windows;
}

// Returns the luminance at the center of each cell.
FloatImage SampleCellCenters(const FloatImage& frame, LatticeAxis row_axis,
                             LatticeAxis column_axis) {
  return FloatImage::FromFunction(
      {row_axis.cell_count, column_axis.cell_count}, [&](int row, int column) {
        double sum = 0;
        for (const double dy : {-0.25, 0.25}) {
          for (const double dx : {-0.25, 0.25})
            sum += frame(std::clamp(static_cast<int>(row_axis.GetCellCenter(row) + dy), 0,
                                    frame.size().row_count - 1),
                         std::clamp(static_cast<int>(column_axis.GetCellCenter(column) + dx), 0,
                                    frame.size().column_count - 1));
        }
        return sum / 4;
      });
}

// One vertical or horizontal pooling pass between grids that have `samples_per_cell` samples in
// each cell.
class PoolingPass {
 public:
  PoolingPass(const float* in, LatticeAxis row_axis, LatticeAxis column_axis,
              size_t samples_per_cell, const BilateralGuideImage* guide)
      : in_(in),
        row_axis_(row_axis),
        column_axis_(column_axis),
        samples_per_cell_(samples_per_cell),
        guide_(guide) {}

  void PoolAlongAxis(bool is_vertical, LatticeAxis target_axis,
                     std::span<const PoolingWindow> windows, float* out) const {
    const LatticeAxis row_axis = is_vertical ? target_axis : row_axis_;
    const LatticeAxis column_axis = is_vertical ? column_axis_ : target_axis;
    const size_t cell_stride = is_vertical ? column_axis_.cell_count : 1;
    // Without a guide, all cells of a row have the same vertical weights.
    const int batch_size = is_vertical && guide_ == nullptr ? column_axis.cell_count : 1;
    const FloatImage target_luminance =
        guide_ == nullptr ? FloatImage() : SampleCellCenters(guide_->frame, row_axis, column_axis);
    const FloatImage source_luminance =
        guide_ == nullptr ? FloatImage()
                          : SampleCellCenters(guide_->frame, row_axis_, column_axis_);
    const kernels::LinearKernels& linear_kernels = kernels::GetLinearKernels();
    kernels::RowPointers sources;
    std::vector<float> weights;
    for (int row = 0; row < row_axis.cell_count; ++row) {
      for (int column = 0; column < column_axis.cell_count;
           column += batch_size, out += batch_size * samples_per_cell_) {
        const PoolingWindow& window = windows[is_vertical ? row : column];
        const size_t first_cell_index =
            Size{is_vertical ? window.first_cell_index : row, column_axis_.cell_count}.GetArea() +
            (is_vertical ? column : window.first_cell_index);
        sources.resize(window.weights.size(), boost::container::default_init);
        for (size_t k = 0; k < sources.size(); ++k)
          sources[k] = in_ + (first_cell_index + k * cell_stride) * samples_per_cell_;
        if (guide_ != nullptr) {
          weights = window.weights;
          for (size_t k = 0; k < weights.size(); ++k)
            weights[k] *= ComputeRangeWeight(
                target_luminance(row, column) -
                source_luminance.GetSamples()[first_cell_index + k * cell_stride]);
          NormalizeWeights(weights);
        }
        linear_kernels.ComputeWeightedSum(batch_size * samples_per_cell_, sources.data(),
                                          guide_ == nullptr ? window.weights : weights, 0, out);
      }
    }
  }

 private:
  // The weight is never zero, so normalization is defined for a cell that differs from all its
  // sources.
  float ComputeRangeWeight(float difference) const {
    const auto z = static_cast<float>(difference / guide_->luminance_sigma);
    return z == 0 ? 1 : std::exp(-0.5F * std::min(z * z, 40.0F));
  }

  const float* in_;
  LatticeAxis row_axis_;
  LatticeAxis column_axis_;
  size_t samples_per_cell_;
  const BilateralGuideImage* guide_;
};

// The horizontal pass is slower, so it runs on whichever grid has fewer rows.
template <typename WeightFunction>
VelocityPopulation PoolSeparably(const VelocityPopulation& x, const CellLattice& target_lattice,
                                 double radius, const WeightFunction& compute_weight,
                                 const BilateralGuideImage* guide) {
  const CellLattice& source_lattice = x.GetLattice();
  const size_t velocity_count = x.GetVelocityGrid().GetVelocityCount();
  const std::vector<PoolingWindow> vertical_windows = ComputePoolingWindows(
      GetRowAxis(source_lattice), GetRowAxis(target_lattice), radius, compute_weight);
  const std::vector<PoolingWindow> horizontal_windows = ComputePoolingWindows(
      GetColumnAxis(source_lattice), GetColumnAxis(target_lattice), radius, compute_weight);
  const bool is_vertical_first = target_lattice.size.row_count <= source_lattice.size.row_count;
  const LatticeAxis row_axis = GetRowAxis(is_vertical_first ? target_lattice : source_lattice);
  const LatticeAxis column_axis =
      GetColumnAxis(is_vertical_first ? source_lattice : target_lattice);
  const ScratchBuffer intermediate_samples(
      Size{row_axis.cell_count, column_axis.cell_count}.GetArea() * velocity_count);
  VelocityPopulation out(target_lattice, x.GetVelocityGrid());
  const auto run_pass = [&](const PoolingPass& pass, bool is_vertical, float* destination) {
    pass.PoolAlongAxis(is_vertical,
                       is_vertical ? GetRowAxis(target_lattice) : GetColumnAxis(target_lattice),
                       is_vertical ? vertical_windows : horizontal_windows, destination);
  };
  run_pass({x.GetActivities().data(), GetRowAxis(source_lattice), GetColumnAxis(source_lattice),
            velocity_count, guide},
           is_vertical_first, intermediate_samples.data());
  run_pass({intermediate_samples.data(), row_axis, column_axis, velocity_count, guide},
           !is_vertical_first, out.GetActivities().data());
  return out;
}

}  // namespace

VelocityPopulation PoolSpatially(const VelocityPopulation& x, const CellLattice& target_lattice,
                                 double sigma, const BilateralGuideImage* guide) {
  // A narrower Gaussian could fall between the cell centers.
  const double clamped_sigma = std::max(sigma, x.GetLattice().spacing / 4.0);
  return PoolSeparably(
      x, target_lattice, 4 * clamped_sigma,
      [clamped_sigma](double distance) {
        return std::exp(-0.5 * std::pow(distance / clamped_sigma, 2)) - std::exp(-8.0);
      },
      guide);
}

CellValues PoolSpatially(const CellValues& values, int spacing, double sigma) {
  Tape tape;
  return tape.CopyToHost(
      ApplyBlur(tape.AddConstant(values), SymmetricFilter::MakeGaussian(sigma / spacing)));
}

VelocityPopulation InterpolatePopulation(const VelocityPopulation& x,
                                         const CellLattice& target_lattice) {
  const double spacing = x.GetLattice().spacing;
  return PoolSeparably(
      x, target_lattice, spacing,
      [spacing](double distance) { return spacing - std::abs(distance); }, nullptr);
}

VelocityPopulation ComputeSpatialLaplacian(const VelocityPopulation& x) {
  const Size size = x.GetLattice().size;
  const auto weight = static_cast<float>(std::pow(x.GetLattice().spacing, -2));
  const std::array weights = {-4 * weight, weight, weight, weight, weight};
  const size_t velocity_count = x.GetVelocityGrid().GetVelocityCount();
  const auto get_offset = [&](int row, int column) {
    return (Size{std::clamp(row, 0, size.row_count - 1), size.column_count}.GetArea() +
            std::clamp(column, 0, size.column_count - 1)) *
           velocity_count;
  };
  VelocityPopulation out(x.GetLattice(), x.GetVelocityGrid());
  const float* const in = x.GetActivities().data();
  for (int row = 0; row < size.row_count; ++row) {
    // The interior cells of a row are processed in one call.
    for (int column = 0, cell_count = 1; column < size.column_count; column += cell_count) {
      cell_count = column == 0 ? 1 : std::max(size.column_count - 1 - column, 1);
      const std::array inputs = {in + get_offset(row, column), in + get_offset(row - 1, column),
                                 in + get_offset(row + 1, column), in + get_offset(row, column - 1),
                                 in + get_offset(row, column + 1)};
      kernels::GetLinearKernels().ComputeWeightedSum(cell_count * velocity_count, inputs.data(),
                                                     weights, 0,
                                                     &out.GetActivities()[get_offset(row, column)]);
    }
  }
  return out;
}

}  // namespace visfit
