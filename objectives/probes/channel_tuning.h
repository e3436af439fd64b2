#pragma once

#include <algorithm>
#include <cmath>

#include "visfit/models/capabilities.h"

namespace visfit {

// The white luminance divided by the mean luminance, for stimuli that are given as luminance and
// have no display model.
inline constexpr double kWhiteToMeanLuminanceRatio = 5;

// Returns the distance between two tunings in octaves, with 45 degrees of orientation counting as
// one octave.
inline double ComputeTuningDistance(double frequency_ratio, double orientation_difference_degrees) {
  return std::hypot(std::log2(frequency_ratio),
                    std::remainder(orientation_difference_degrees, 180) / 45);
}

// Returns the channel with the smallest tuning distance from `frequency` (c/deg) and `orientation`
// (degrees). `channels` must not be empty.
inline const ChannelResponse& FindBestTunedChannel(const std::vector<ChannelResponse>& channels,
                                                   double frequency, double orientation) {
  return *std::ranges::min_element(channels, {}, [&](const ChannelResponse& channel) {
    return ComputeTuningDistance(channel.frequency / frequency, channel.orientation - orientation);
  });
}

}  // namespace visfit
