// The figure "standardized-residuals": (observed - predicted) / standard error against contrast.
#include <visfit/studies/figure.h>

#include <algorithm>
#include <cmath>
#include <format>

using namespace visfit;

namespace {

std::vector<Chart> MakeCharts(const FigureContext& context) {
  const std::vector<Prediction>& rows =
      context.fit.objectives[context.objective_index].fit_statistics.rows;
  if (rows.empty() || !context.table.HasColumn("contrast")) return {};
  const std::vector<double> contrasts = context.table.GetNumericColumn("contrast");
  Chart chart{.title = "Standardized residuals by contrast", .x = {"contrast"}, .y = {"z"}};
  double max_residual = 0;
  for (size_t row = 0; row < rows.size(); ++row) {
    const double residual = (rows[row].observed - rows[row].predicted) / rows[row].standard_error;
    chart.AddPoint("", SeriesType::kPoints, contrasts[row], residual);
    max_residual = std::max(max_residual, std::abs(residual));
  }
  chart.caption = std::format("The largest residual is {:.2f} standard errors.", max_residual);
  return {chart};
}

}  // namespace

FigureFactory MakeStandardizedResidualsFactory() {
  return {"standardized-residuals", "standardized residuals against contrast", MakeCharts};
}
