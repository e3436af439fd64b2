#pragma once

#include "models/recognition/scene.h"

namespace visfit {

// Sets `interval.scores` to the exact log likelihood of each object given the frames up to each
// step, up to an additive constant per step.
void ComputeExactLogLikelihoods(const RecognitionScene& scene, ObservationInterval& interval);

}  // namespace visfit
