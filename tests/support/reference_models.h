// Reference implementations of the models, written from the equations in docs/.
#pragma once

#include <map>
#include <string>

#include "tests/support/reference_operations.h"
#include "visfit/core/image.h"

namespace visfit::reference {

using ParameterMap = std::map<std::string, double>;

// Returns exp(-x² / (2 · sigma²)).
double EvaluateGaussian(double x, double sigma);
Image ComputeLuma(const EncodedImage& image);
Image ComputeRelativeLuminance(const EncodedImage& image,
                               const std::array<double, 3>& weights = {0.2126, 0.7152, 0.0722});

// The parameter names present in `p` select the cortex, channel and pooling variants.
double ComputeCascadeDistance(const EncodedImage& a, const EncodedImage& b,
                              double pixels_per_degree, const ParameterMap& p);
double ComputePsnrDistance(const EncodedImage& a, const EncodedImage& b);
double ComputeSsimDistance(const EncodedImage& a, const EncodedImage& b, const ParameterMap& p);
double ComputeMsSsimDistance(const EncodedImage& a, const EncodedImage& b, const ParameterMap& p);
double ComputeGmsdDistance(const EncodedImage& a, const EncodedImage& b, const ParameterMap& p);
double ComputeNlpdDistance(const EncodedImage& a, const EncodedImage& b, const ParameterMap& p);
double ComputeStandardObserverSensitivity(const Stimulus& stimulus, const std::string& form,
                                          const ParameterMap& p);

// Assumes 20 pixels per degree.
double ComputeWatsonSolomonDistance(const EncodedImage& a, const EncodedImage& b,
                                    const ParameterMap& p);
// Both functions return d′ for a target of contrast 0.05 on a mask of contrast 0.2. The mask is
// rotated by 15 degrees for the transducer, and is shown to both eyes for the two-stage model.
double ComputeTransducerDPrime(const ParameterMap& p);
double ComputeTwoStageDPrime(const ParameterMap& p);

}  // namespace visfit::reference
