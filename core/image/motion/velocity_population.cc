#include "core/image/motion/velocity_population.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>

#include "core/tensor/kernels/linear.h"
#include "core/tensor/kernels/motion.h"
#include "core/tensor/kernels/pointwise.h"
#include "core/tensor/strip_pool.h"

namespace visfit {
namespace {

using kernels::GetMotionKernels;

double GetSpeed(const VelocityGrid& grid, int velocity_index) {
  const int speed_index = velocity_index / grid.direction_count;
  return VelocityGrid::kMinSpeed * std::exp(speed_index * grid.GetLogSpeedStep());
}

template <typename WeightFunction>
CellValues SumOverVelocities(const VelocityPopulation& x, const WeightFunction& get_weight) {
  const FloatImage weights = FloatImage::FromFunction(
      {1, x.GetVelocityGrid().GetVelocityCount()},
      [&](int /*row*/, int velocity_index) { return get_weight(velocity_index); });
  CellValues sums(x.GetLattice().size);
  GetMotionKernels().ComputeCellSums(x.GetShape(), x.GetActivities().data(),
                                     weights.GetSamples().data(), sums.GetSamples().data());
  return sums;
}

// `FilterDirections` and `FilterSpeeds` take even-symmetric `taps`, ordered from the center
// outward. A ring holds the activities of all directions at one speed.
VelocityPopulation FilterDirections(const VelocityPopulation& x, std::span<const float> taps) {
  VelocityPopulation out(x.GetLattice(), x.GetVelocityGrid());
  GetMotionKernels().FilterRings(x.GetShape(), x.GetVelocityGrid().direction_count, taps,
                                 x.GetActivities().data(), out.GetActivities().data());
  return out;
}

VelocityPopulation FilterSpeeds(const VelocityPopulation& x, std::span<const float> taps) {
  const int speed_count = x.GetVelocityGrid().speed_count;
  FloatImage matrix({speed_count, speed_count});
  const int radius = static_cast<int>(taps.size()) - 1;
  for (int speed_index = 0; speed_index < speed_count; ++speed_index) {
    for (int k = -radius; k <= radius; ++k)
      matrix(speed_index, std::clamp(speed_index + k, 0, speed_count - 1)) += taps[std::abs(k)];
  }
  VelocityPopulation out(x.GetLattice(), x.GetVelocityGrid());
  GetMotionKernels().MixRings(x.GetShape(), x.GetVelocityGrid().direction_count,
                              matrix.GetSamples().data(), x.GetActivities().data(),
                              out.GetActivities().data());
  return out;
}

std::vector<float> ComputeGaussianTaps(double sigma, int max_radius) {
  std::vector<float> taps;
  for (int k = 0; k <= std::min<double>(3.5 * sigma, max_radius); ++k)
    taps.push_back(static_cast<float>(std::exp(-0.5 * k * k / (sigma * sigma))));
  const float sum = 2 * std::accumulate(taps.begin(), taps.end(), 0.0F) - taps[0];
  for (float& tap : taps) tap /= sum;
  return taps;
}

}  // namespace

double VelocityGrid::GetLogSpeedStep() const {
  return std::log(kMaxSpeed / kMinSpeed) / (speed_count - 1);
}
double VelocityGrid::GetDirectionStep() const { return 2 * std::numbers::pi / direction_count; }

double VelocityGrid::GetVelocityX(int velocity_index) const {
  return GetSpeed(*this, velocity_index) *
         std::cos(velocity_index % direction_count * GetDirectionStep());
}

double VelocityGrid::GetVelocityY(int velocity_index) const {
  return GetSpeed(*this, velocity_index) *
         std::sin(velocity_index % direction_count * GetDirectionStep());
}

CellLattice CellLattice::CoverFrame(Size frame_size, int spacing) {
  const Size size{(frame_size.row_count + spacing - 1) / spacing,
                  (frame_size.column_count + spacing - 1) / spacing};
  return {size, spacing, (frame_size.row_count - size.row_count * spacing) / 2,
          (frame_size.column_count - size.column_count * spacing) / 2};
}

VelocityPopulation::VelocityPopulation(CellLattice lattice, VelocityGrid grid)
    : lattice_(lattice),
      grid_(grid),
      samples_(std::make_unique<ScratchBuffer>(GetShape().GetArea())) {}

VelocityPopulation::VelocityPopulation(CellLattice lattice, VelocityGrid grid, float activity)
    : VelocityPopulation(lattice, grid) {
  std::ranges::fill(GetActivities(), activity);
}

void VelocityPopulation::SetVelocityPlanes(int first_velocity_index,
                                           std::span<const float* const> planes, size_t stride) {
  float* cell_activities = samples_->data() + first_velocity_index;
  for (int row = 0; row < lattice_.size.row_count; ++row) {
    for (size_t sample_index = row * stride;
         sample_index < row * stride + lattice_.size.column_count;
         ++sample_index, cell_activities += grid_.GetVelocityCount())
      std::ranges::transform(planes, cell_activities,
                             [sample_index](const float* plane) { return plane[sample_index]; });
  }
}

void VelocityPopulation::ScaleActivities(float factor, float bias) {
  float* const activities = samples_->data();
  kernels::GetLinearKernels().ComputeWeightedSum(GetShape().GetArea(), &activities, {&factor, 1},
                                                 bias, activities);
}

void VelocityPopulation::AddWeightedActivities(float weight, const VelocityPopulation& other,
                                               float self_weight) {
  const std::array<const float*, 2> inputs = {samples_->data(), other.samples_->data()};
  kernels::GetLinearKernels().ComputeWeightedSum(GetShape().GetArea(), inputs.data(),
                                                 {{self_weight, weight}}, 0, samples_->data());
}

void VelocityPopulation::MultiplyActivities(const VelocityPopulation& other) {
  kernels::GetPointwiseKernels().MultiplySamples(GetShape().GetArea(), samples_->data(),
                                                 other.samples_->data(), samples_->data());
}

void VelocityPopulation::ShiftAndScale(const CellValues& shifts, const CellValues& scales,
                                       float min_value) {
  GetMotionKernels().ShiftAndScale(GetShape(), samples_->data(), shifts.GetSamples().data(),
                                   scales.GetSamples().data(), min_value);
}

void VelocityPopulation::ApplyLogistic() {
  GetMotionKernels().ApplyLogistic(GetShape().GetArea(), samples_->data());
}

CellValues ComputeMeanActivity(const VelocityPopulation& x) {
  return SumOverVelocities(
      x, [&](int /*velocity_index*/) { return 1.0 / x.GetVelocityGrid().GetVelocityCount(); });
}

CellValues ComputeMinActivity(const VelocityPopulation& x) {
  CellValues minima(x.GetLattice().size);
  const size_t velocity_count = x.GetVelocityGrid().GetVelocityCount();
  for (size_t cell_index = 0; cell_index < minima.GetSamples().size(); ++cell_index)
    minima.GetSamples()[cell_index] =
        std::ranges::min(x.GetActivities().subspan(cell_index * velocity_count, velocity_count));
  return minima;
}

FlowField ComputeMeanVelocity(Tape& tape, const VelocityPopulation& x, double baseline) {
  constexpr double kEpsilon = 1e-12;
  const VelocityGrid& grid = x.GetVelocityGrid();
  const CellValues means = ComputeMeanActivity(x);
  const auto compute_component = [&](double (VelocityGrid::*get_velocity)(int) const) {
    auto sums = std::make_shared<FloatImage>(SumOverVelocities(x, [&](int velocity_index) {
      return (grid.*get_velocity)(velocity_index) / grid.GetVelocityCount();
    }));
    std::ranges::transform(
        sums->GetSamples(), means.GetSamples(), sums->GetSamples().begin(),
        [&](float sum, float mean) { return sum / (mean + baseline + kEpsilon); });
    return tape.AddConstant(std::move(sums));
  };
  return {compute_component(&VelocityGrid::GetVelocityX),
          compute_component(&VelocityGrid::GetVelocityY)};
}

VelocityPopulation BlurVelocities(const VelocityPopulation& x, double sigma) {
  const VelocityGrid& grid = x.GetVelocityGrid();
  return FilterSpeeds(FilterDirections(x, ComputeGaussianTaps(sigma / grid.GetDirectionStep(),
                                                              grid.direction_count)),
                      ComputeGaussianTaps(sigma / grid.GetLogSpeedStep(), 4 * grid.speed_count));
}

VelocityPopulation ComputeVelocityLaplacian(const VelocityPopulation& x) {
  const auto make_second_difference_taps = [](double default_step, double step) {
    const auto weight = static_cast<float>(std::pow(default_step / step, 2));
    return std::array{-2 * weight, weight};
  };
  const VelocityGrid default_grid;
  VelocityPopulation sum =
      FilterDirections(x, make_second_difference_taps(default_grid.GetDirectionStep(),
                                                      x.GetVelocityGrid().GetDirectionStep()));
  sum.AddWeightedActivities(
      1, FilterSpeeds(x, make_second_difference_taps(default_grid.GetLogSpeedStep(),
                                                     x.GetVelocityGrid().GetLogSpeedStep())));
  return sum;
}

}  // namespace visfit
