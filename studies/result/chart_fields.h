// The keys of a chart, as the result file stores them and reports/html/figures.js reads them.
#pragma once

#include "studies/result/stored_fields.h"
#include "visfit/core/chart.h"

namespace visfit {

template <>
inline constexpr std::tuple kStoredFields<ChartAxis> = {
    StoredField{"title", &ChartAxis::title},
    StoredField{"scale", &ChartAxis::scale},
    StoredField{"names", &ChartAxis::category_names},
};

template <>
inline constexpr std::tuple kStoredFields<ChartSeries> = {
    StoredField{"name", &ChartSeries::name},
    StoredField{"mark", &ChartSeries::series_type},
    StoredField{"colour", &ChartSeries::color_index},
    StoredField{"x", &ChartSeries::x},
    StoredField{"y", &ChartSeries::y},
    StoredField{"lower", &ChartSeries::lower},
    StoredField{"upper", &ChartSeries::upper},
    StoredField{"z", &ChartSeries::z},
    StoredField{"labels", &ChartSeries::labels},
};

template <>
inline constexpr std::tuple kStoredFields<Chart> = {
    StoredField{"title", &Chart::title}, StoredField{"caption", &Chart::caption},
    StoredField{"x", &Chart::x},         StoredField{"y", &Chart::y},
    StoredField{"z", &Chart::z},         StoredField{"series", &Chart::series},
};

}  // namespace visfit
