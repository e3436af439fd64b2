// Populations of velocity-tuned units on a lattice of cells that covers a frame. Their operations
// are evaluated immediately and are not differentiable.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "core/image/motion/video.h"
#include "core/tensor/strip_pool.h"

namespace visfit {

// A log-polar grid of velocities: one ring of directions for each logarithmically spaced speed. A
// velocity's index is speed_index · direction_count + direction_index.
struct VelocityGrid {
  static constexpr double kMinSpeed = 0.2828427124746190;  // In pixels per frame.
  static constexpr double kMaxSpeed = 3.2;

  int speed_count = 8;
  int direction_count = 16;  // Must be a multiple of 16.

  int GetVelocityCount() const { return speed_count * direction_count; }
  double GetLogSpeedStep() const;   // In natural-log units.
  double GetDirectionStep() const;  // In radians.
  // These methods return the components of a velocity in pixels per frame, positive rightward and
  // downward.
  double GetVelocityX(int velocity_index) const;
  double GetVelocityY(int velocity_index) const;
};

// A grid of square cells of `spacing` pixels. The first cell starts at pixel (top, left), which may
// be outside the frame.
struct CellLattice {
  Size size;
  int spacing = 1;
  int top = 0;
  int left = 0;

  // Returns the smallest lattice that covers a frame of `frame_size` and is centered on it.
  static CellLattice CoverFrame(Size frame_size, int spacing);
};

// One value for each cell of a lattice.
using CellValues = FloatImage;

class VelocityPopulation {
 public:
  // Leaves the activities uninitialized.
  VelocityPopulation(CellLattice lattice, VelocityGrid grid);
  VelocityPopulation(CellLattice lattice, VelocityGrid grid, float activity);

  const CellLattice& GetLattice() const { return lattice_; }
  const VelocityGrid& GetVelocityGrid() const { return grid_; }
  // The layout is cell-major, with the velocities of a cell contiguous.
  std::span<float> GetActivities() const { return {samples_->data(), GetShape().GetArea()}; }
  // Returns the size of the activities as a matrix with one row per cell and one column per
  // velocity.
  Size GetShape() const {
    return {static_cast<int>(lattice_.size.GetArea()), grid_.GetVelocityCount()};
  }

  // Sets the activity at velocity index `first_velocity_index` + k of every cell from `planes[k]`,
  // whose rows are `stride` samples apart.
  void SetVelocityPlanes(int first_velocity_index, std::span<const float* const> planes,
                         size_t stride);

  // The following methods modify the activities x in place.
  //
  // Computes x = factor · x + bias.
  void ScaleActivities(float factor, float bias);
  // Computes x = self_weight · x + weight · other.
  void AddWeightedActivities(float weight, const VelocityPopulation& other, float self_weight = 1);
  void MultiplyActivities(const VelocityPopulation& other);
  // Computes x = max(min_value, (x + shift) · scale), with one shift and one scale per cell.
  void ShiftAndScale(const CellValues& shifts, const CellValues& scales, float min_value);
  void ApplyLogistic();

 private:
  CellLattice lattice_;
  VelocityGrid grid_;
  std::unique_ptr<ScratchBuffer> samples_;
};

// Returns `function(value)` for each cell.
template <typename Function>
CellValues TransformCellValues(CellValues values, const Function& function) {
  for (float& value : values.GetSamples()) value = static_cast<float>(function(value));
  return values;
}

// These functions reduce over the velocities of each cell.
CellValues ComputeMeanActivity(const VelocityPopulation& x);
CellValues ComputeMinActivity(const VelocityPopulation& x);

// Returns the activity-weighted mean velocity of each cell, with `baseline` added to every
// activity. It is zero where all activities are zero.
FlowField ComputeMeanVelocity(Tape& tape, const VelocityPopulation& x, double baseline = 0);

// Applies a Gaussian blur over direction and log speed. `sigma` is in radians and natural-log
// units.
VelocityPopulation BlurVelocities(const VelocityPopulation& x, double sigma);
// Returns the sum of the second derivatives with respect to direction and log speed, in steps of
// the default `VelocityGrid`.
VelocityPopulation ComputeVelocityLaplacian(const VelocityPopulation& x);

}  // namespace visfit
