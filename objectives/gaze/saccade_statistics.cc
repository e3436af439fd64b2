#include "objectives/gaze/saccade_statistics.h"

#include <algorithm>
#include <boost/sort/pdqsort/pdqsort.hpp>
#include <cmath>

#include "datasets/image_io/image_file.h"
#include "datasets/image_io/thumbnails.h"
#include "visfit/core/format.h"

namespace visfit {
namespace {

// Returns the saccade lengths in pixels, in ascending order.
std::vector<double> ComputeSortedLengths(std::span<const Scanpath> scanpaths) {
  std::vector<double> lengths;
  for (const Scanpath& scanpath : scanpaths) {
    const std::vector<Fixation>& fixations = scanpath.fixations;
    for (size_t k = 1; k < fixations.size(); ++k) {
      if (fixations[k].has_previous_fixation)
        lengths.push_back(
            std::hypot(fixations[k].x - fixations[k - 1].x, fixations[k].y - fixations[k - 1].y));
    }
  }
  boost::sort::pdqsort(lengths.begin(), lengths.end());
  return lengths;
}

double EvaluateEmpiricalCdf(const std::vector<double>& sorted_lengths, double length) {
  return static_cast<double>(std::ranges::upper_bound(sorted_lengths, length) -
                             sorted_lengths.begin()) /
         static_cast<double>(sorted_lengths.size());
}

Chart MakeScanpathChart(const GazeStimulus& stimulus, const std::string& thumbnail_png,
                        std::span<const Scanpath> scanpaths, const std::string& source_label) {
  constexpr int kMaxScanpathCount = 4;
  const auto [height, width] = stimulus.size();
  Chart chart{StrFormat("{} on {}", source_label, stimulus.GetPath().filename().string()),
              "Each color marks one scanpath.",
              {"x (px)"},
              {"y (px)"}};
  chart.series.push_back({.series_type = SeriesType::kImage,
                          .x = {0, 1.0 * width},
                          .y = {0, 1.0 * height},
                          .labels = {thumbnail_png}});
  for (int drawn_count = 0; const Scanpath& scanpath : scanpaths) {
    if (scanpath.image.get() != &stimulus || drawn_count == kMaxScanpathCount) continue;
    ChartSeries path_series{.series_type = SeriesType::kLine, .color_index = drawn_count++};
    for (const Fixation& fixation : scanpath.fixations) {
      path_series.x.push_back(fixation.x);
      path_series.y.push_back(height - fixation.y);
    }
    chart.series.push_back(path_series);
    chart.series.emplace_back(std::move(path_series)).series_type = SeriesType::kPoints;
  }
  return chart;
}

}  // namespace

double ComputeSaccadeLengthKsDistance(std::span<const Scanpath> human_scanpaths,
                                      std::span<const Scanpath> model_scanpaths) {
  const std::vector<double> human_lengths = ComputeSortedLengths(human_scanpaths);
  const std::vector<double> model_lengths = ComputeSortedLengths(model_scanpaths);
  double distance = 0;
  for (size_t i = 0, k = 0; i < human_lengths.size() && k < model_lengths.size();) {
    const double length = std::min(human_lengths[i], model_lengths[k]);
    while (i < human_lengths.size() && human_lengths[i] == length) ++i;
    while (k < model_lengths.size() && model_lengths[k] == length) ++k;
    distance = std::max(
        distance, std::abs(static_cast<double>(i) / static_cast<double>(human_lengths.size()) -
                           static_cast<double>(k) / static_cast<double>(model_lengths.size())));
  }
  return distance;
}

std::vector<Chart> MakeSaccadeCharts(std::span<const Scanpath> human_scanpaths,
                                     std::span<const Scanpath> model_scanpaths) {
  Chart length_chart{
      "Saccade length distribution",
      "Points show the observers, and the line shows the model. Each simulated scanpath has the "
      "first fixation and the saccade count of an observed one.",
      {"length (px)", AxisScale::kLog},
      {"fraction per third-octave bin"}};
  const std::vector<double> human_lengths = ComputeSortedLengths(human_scanpaths);
  const std::vector<double> model_lengths = ComputeSortedLengths(model_scanpaths);
  for (int bin_index = 3;
       std::exp2((bin_index - 1) / 3.0) < std::max(human_lengths.back(), model_lengths.back());
       ++bin_index) {
    const auto compute_bin_fraction = [&](const std::vector<double>& sorted_lengths) {
      return EvaluateEmpiricalCdf(sorted_lengths, std::exp2((bin_index + 0.5) / 3)) -
             EvaluateEmpiricalCdf(sorted_lengths, std::exp2((bin_index - 0.5) / 3));
    };
    length_chart.AddPoint("", SeriesType::kPoints, std::exp2(bin_index / 3.0),
                          compute_bin_fraction(human_lengths));
    length_chart.AddPoint("", SeriesType::kLine, std::exp2(bin_index / 3.0),
                          compute_bin_fraction(model_lengths));
  }
  const GazeStimulus& stimulus = *human_scanpaths[0].image;
  const std::string thumbnail_png = EncodeThumbnail(ReadImage(stimulus.GetPath()).pixels, 100);
  return {std::move(length_chart),
          MakeScanpathChart(stimulus, thumbnail_png, human_scanpaths, "Observed scanpaths"),
          MakeScanpathChart(stimulus, thumbnail_png, model_scanpaths, "Simulated scanpaths")};
}

}  // namespace visfit
