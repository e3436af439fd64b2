#pragma once

#include <vector>

#include "visfit/core/search_space.h"

namespace visfit {

// The coordinates that a library's local minimizer operates on: the continuous, non-fixed
// coordinates, each expressed as a scaled offset from an origin.
class ScaledSubspace {
 public:
  struct Coordinate {
    int dimension_index;
    double scale;
    // The bounds of the scaled offset.
    double lower;
    double upper;
  };

  // `search_space` must outlive this object. The scale of each coordinate is `step_size` times that
  // of its dimension.
  ScaledSubspace(const SearchSpace& search_space, Point origin, double step_size);

  const std::vector<Coordinate>& GetCoordinates() const { return coordinates_; }
  int size() const { return static_cast<int>(coordinates_.size()); }
  // Converts `size()` offsets to a full point. An offset at or beyond a bound yields that bound
  // exactly.
  Point ToPoint(const double* scaled_offsets) const;

 private:
  const SearchSpace& search_space_;
  Point origin_;
  std::vector<Coordinate> coordinates_;
};

}  // namespace visfit
