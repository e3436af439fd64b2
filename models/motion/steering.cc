#include "models/motion/steering.h"

#include <Eigen/Geometry>
#include <Eigen/LU>
#include <cmath>
#include <numbers>

namespace visfit {
namespace {

using Eigen::Vector3d;

constexpr int kEnergyOrder = 6;

// Simulates charges that start on a hemispherical spiral and are repelled by each other and by
// their antipodes.
std::vector<SpaceTimeDirection> GenerateUniformDirections() {
  std::vector<SpaceTimeDirection> directions;
  for (int k = 0; k < kSteeringDirectionCount; ++k) {
    const double height = (k + 0.5) / kSteeringDirectionCount;
    const double angle = k * std::numbers::pi * (3 - std::sqrt(5.0));
    const double radius = std::sqrt(1 - height * height);
    directions.push_back({radius * std::cos(angle), radius * std::sin(angle), height});
  }
  for (int iteration = 0; iteration < 500; ++iteration) {
    for (SpaceTimeDirection& direction : directions) {
      Eigen::Map<Vector3d> position(direction.data());
      Vector3d force = Vector3d::Zero();
      for (const SpaceTimeDirection& other_direction : directions) {
        for (const double sign : {-1.0, 1.0}) {
          const Vector3d separation = position - sign * Vector3d(other_direction.data());
          if (const double length = separation.norm(); length > 0)
            force += separation / (length * length * length);
        }
      }
      position = (position + 0.02 * force).normalized();
    }
  }
  return directions;
}

Eigen::VectorXd ComputeEnergyTerms(const SpaceTimeDirection& direction) {
  return Eigen::VectorXd::Map(ComputeSteeringWeights(direction, kEnergyOrder).data(),
                              kSteeringDirectionCount);
}

}  // namespace

const std::vector<SpaceTimeDirection>& GetSteeringDirections() {
  static const std::vector<SpaceTimeDirection> kDirections = GenerateUniformDirections();
  return kDirections;
}

std::vector<std::array<int, 3>> EnumerateDerivativeOrders(int order) {
  std::vector<std::array<int, 3>> orders;
  for (int i = 0; i <= order; ++i) {
    for (int j = 0; i + j <= order; ++j) orders.push_back({i, j, order - i - j});
  }
  return orders;
}

std::vector<double> ComputeSteeringWeights(const SpaceTimeDirection& direction, int order) {
  std::vector<double> weights;
  for (const std::array<int, 3>& orders : EnumerateDerivativeOrders(order)) {
    double& weight = weights.emplace_back(std::tgamma(order + 1));
    for (size_t axis = 0; axis < orders.size(); ++axis)
      weight *= std::pow(direction.at(axis), orders.at(axis)) / std::tgamma(orders.at(axis) + 1);
  }
  return weights;
}

// The spectral energy of a translation lies in the plane normal to (`vx`, `vy`, 1).
std::vector<double> ComputeVelocityWeights(double vx, double vy) {
  Eigen::MatrixXd terms(kSteeringDirectionCount, kSteeringDirectionCount);
  for (int n = 0; n < kSteeringDirectionCount; ++n)
    terms.col(n) = ComputeEnergyTerms(GetSteeringDirections()[n]);
  const Vector3d normal = Vector3d(vx, vy, 1).normalized();
  const Vector3d basis_vector = normal.unitOrthogonal();
  Eigen::VectorXd sum = Eigen::VectorXd::Zero(kSteeringDirectionCount);
  for (int k = 0; k < 4; ++k) {
    const double angle = k * std::numbers::pi / 4;
    const Vector3d in_plane_direction =
        std::cos(angle) * basis_vector + std::sin(angle) * normal.cross(basis_vector);
    sum += ComputeEnergyTerms(
        {in_plane_direction.x(), in_plane_direction.y(), in_plane_direction.z()});
  }
  Eigen::VectorXd weights = terms.partialPivLu().solve(sum);
  weights.array() -= weights.mean();
  return {weights.begin(), weights.end()};
}

}  // namespace visfit
