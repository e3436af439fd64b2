#include "optimizers/local/scaled_subspace.h"

namespace visfit {

ScaledSubspace::ScaledSubspace(const SearchSpace& search_space, Point origin, double step_size)
    : search_space_(search_space), origin_(std::move(origin)) {
  for (int i = 0; i < std::ssize(search_space); ++i) {
    if (!search_space[i].IsContinuous()) continue;
    const double scale = step_size * search_space[i].ComputeLocalScale(origin_[i]);
    coordinates_.push_back({i, scale, (search_space[i].lower - origin_[i]) / scale,
                            (search_space[i].upper - origin_[i]) / scale});
  }
}

Point ScaledSubspace::ToPoint(const double* scaled_offsets) const {
  Point x = origin_;
  for (const auto& [dimension_index, scale, lower, upper] : coordinates_) {
    const double offset = *scaled_offsets++;
    x[dimension_index] = offset <= lower ? search_space_[dimension_index].lower
                                         : (offset >= upper ? search_space_[dimension_index].upper
                                                            : x[dimension_index] + scale * offset);
  }
  return x;
}

}  // namespace visfit
