#pragma once

#include <vector>

#include "datasets/stimuli/masked_stimulus.h"
#include "visfit/models/capabilities.h"

namespace visfit {

// Returns the detectability of the target of each stimulus as a function of its contrast, by
// comparing the response of an image model to the mask alone and to the mask plus the target.
// `model` must outlive the result. Throws `InputError` if a stimulus is smaller than the model's
// minimum image size.
DPrimeFunction MakeImageDPrimeFunction(const ImageDistance& model,
                                       const ThresholdPooling& threshold_pooling,
                                       std::vector<MaskedStimulus> stimuli);

}  // namespace visfit
