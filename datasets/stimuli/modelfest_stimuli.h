#pragma once

#include <array>

#include "visfit/core/image.h"

namespace visfit {

// The stimuli of ModelFest (Carney et al. 1999, Proc. SPIE 3644) are numbered from 1.
inline constexpr int kModelFestStimulusCount = 43;

// The frequencies of stimuli 1 to 14 in cycles per degree: ten Gabors with a sigma of 0.5 degrees,
// and four with a bandwidth of one octave.
inline constexpr std::array kModelFestFrequencies = {1.12, 2.0,  2.83, 4.0, 5.66, 8.0, 11.3,
                                                     16.0, 22.6, 30.0, 2.0, 4.0,  8.0, 16.0};

// Returns true except for the noise (35) and the natural scene (43), which exist only as files.
bool IsGeneratedModelFestStimulus(int stimulus_number);

// Returns a 256 x 256 8-bit gray image with a background code of 128.
EncodedImage GenerateModelFestStimulus(int stimulus_number);

// Applies the viewing conditions of the experiment: 120 pixels per degree, a background of 30
// cd/m², and a pattern value of 1 at code 255. Throws InputError unless `pixels` is 8-bit gray.
Stimulus CalibrateModelFestStimulus(const EncodedImage& pixels);

}  // namespace visfit
