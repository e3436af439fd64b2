#pragma once

#include <array>
#include <string>
#include <vector>

#include "visfit/core/enum_names.h"

namespace visfit {

// These types hold the data of a figure, independently of the report format that renders it.

enum class AxisScale {
  kLinear,
  kLog,
  kSigned,  // A color axis from -1 to 1.
};
template <>
inline constexpr std::array kEnumNames<AxisScale> = {"linear", "log", "signed"};

struct ChartAxis {
  std::string title;
  AxisScale scale = AxisScale::kLinear;
  // The labels of the values 0, 1, 2, ... of a categorical axis.
  std::vector<std::string> category_names;
};

enum class SeriesType {
  kPoints,   // Markers at (x, y), with error bars if `lower` and `upper` are set.
  kCrosses,  // Like kPoints, with crosses as markers.
  kLine,     // A polyline through (x, y). A NaN interrupts it.
  kDashes,   // Like kLine, but dashed.
  kRule,     // A thin reference line.
  kBand,     // The area between `lower` and `upper`.
  kBars,     // Bars of height y, with error bars if `lower` and `upper` are set.
  kCells,    // A heat map that is colored by z.
  kImage,    // A background image between two corners. Its only label is a Base64-encoded PNG.
};
template <>
inline constexpr std::array kEnumNames<SeriesType> = {
    "points", "crosses", "line", "dashes", "rule", "band", "bars", "cells", "picture"};

struct ChartSeries {
  std::string name;  // Series with equal names share one legend entry.
  SeriesType series_type = SeriesType::kPoints;
  int color_index = 0;  // An index into the report's palette, or -1 for black.
  std::vector<double> x;
  std::vector<double> y;
  std::vector<double> lower;
  std::vector<double> upper;
  std::vector<double> z;
  std::vector<std::string> labels;  // One label per point, or empty.
};

struct Chart {
  std::string title;
  std::string caption;
  ChartAxis x;
  ChartAxis y;
  ChartAxis z;
  std::vector<ChartSeries> series;

  // Returns the series with `name` and `series_type`, and adds it if it is absent. A new series
  // gets the color of an existing series with the same name, or else the next unused color. A
  // rule is black.
  ChartSeries& GetOrAddSeries(const std::string& name, SeriesType series_type);
  void AddPoint(const std::string& name, SeriesType series_type, double point_x, double point_y) {
    ChartSeries& target_series = GetOrAddSeries(name, series_type);
    target_series.x.push_back(point_x);
    target_series.y.push_back(point_y);
  }
};

}  // namespace visfit
