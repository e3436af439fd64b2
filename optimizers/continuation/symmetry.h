#pragma once

#include <vector>

#include "optimizers/continuation/arclength_continuation.h"

namespace visfit {

// Branch switching in symmetric systems, such as a ring of identical cells. Rotating a pattern on a
// ring barely changes the residual, so Newton's method would let it drift. Branches that bifurcate
// from a symmetric state keep some variables equal, and enforcing these equalities prevents the
// drift.

// Returns the groups of variables that are equal both at `origin` and in `direction`, provided that
// their time derivatives also remain equal. Otherwise returns no groups.
SymmetryGroups FindSymmetryGroups(const ArclengthContinuation& continuation,
                                  const PathPoint& origin, const Eigen::VectorXd& direction);

// Returns candidate branch directions, with both signs, in the column span of `null_basis`. A
// single column is itself the direction. For two columns, the directions are those that keep some
// variables equal. If there are none, or more columns, the directions are evenly spaced in angle.
std::vector<Eigen::VectorXd> ComputeBranchDirections(const ArclengthContinuation& continuation,
                                                     const PathPoint& origin,
                                                     const Eigen::MatrixXd& null_basis);

// Returns true if `path` contains `y` up to a permutation of the state variables.
bool ContainsPermutedPoint(const ContinuationPath& path, const Eigen::VectorXd& y);

}  // namespace visfit
