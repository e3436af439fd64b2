// Steerable filter weights for the Simoncelli-Heeger model. Directions are (x, y, t) vectors, with
// x rightward and y downward.
#pragma once

#include <array>
#include <vector>

namespace visfit {

using SpaceTimeDirection = std::array<double, 3>;

// The number of directions needed to span the squared third-order directional derivatives.
inline constexpr int kSteeringDirectionCount = 28;

// Returns approximately uniformly distributed unit vectors, treating opposite directions as
// equivalent.
const std::vector<SpaceTimeDirection>& GetSteeringDirections();

// Returns all partial derivative orders (i, j, k) with i + j + k = `order`.
std::vector<std::array<int, 3>> EnumerateDerivativeOrders(int order);
// Returns the weight of each partial derivative in the directional derivative along `direction`,
// ordered as in `EnumerateDerivativeOrders`.
std::vector<double> ComputeSteeringWeights(const SpaceTimeDirection& direction, int order);

// Returns the weights that a sensor tuned to (`vx`, `vy`) applies to the energies along
// `GetSteeringDirections`. They sum to zero.
std::vector<double> ComputeVelocityWeights(double vx, double vy);

}  // namespace visfit
