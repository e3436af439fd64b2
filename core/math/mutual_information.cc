#include "core/math/mutual_information.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <tuple>

namespace visfit {

RankBins::RankBins(std::span<const float> sample, RandomStream& random)
    : bin_count(std::max(2, static_cast<int>(std::lround(std::sqrt(sample.size()) / 5)))),
      bin_indices(sample.size()) {
  std::vector<std::tuple<float, uint32_t, uint32_t>> sorted_samples;
  sorted_samples.reserve(sample.size());
  for (const float value : sample)
    sorted_samples.emplace_back(value, random(), sorted_samples.size());
  std::ranges::sort(sorted_samples);
  for (size_t rank = 0; rank < sorted_samples.size(); ++rank)
    bin_indices[std::get<2>(sorted_samples[rank])] =
        static_cast<int>(rank * bin_count / sorted_samples.size());
}

double ComputeMutualInformation(const RankBins& x, const RankBins& y) {
  const auto sample_count = static_cast<double>(x.bin_indices.size());
  const size_t bin_count = x.bin_count;
  std::vector<int> joint_counts(bin_count * bin_count);
  for (size_t i = 0; i < x.bin_indices.size(); ++i)
    ++joint_counts[x.bin_indices[i] * bin_count + y.bin_indices[i]];
  std::erase(joint_counts, 0);
  double information_nats = 2 * std::log(x.bin_count);
  for (const int joint_count : joint_counts)
    information_nats += joint_count / sample_count * std::log(joint_count / sample_count);
  return (information_nats -
          (static_cast<double>(joint_counts.size()) - 2 * x.bin_count + 1) / (2 * sample_count)) /
         std::numbers::ln2;
}

}  // namespace visfit
