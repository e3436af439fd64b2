#include "studies/prediction/plot_data.h"

#include <cmath>
#include <utility>

#include "visfit/models/capabilities.h"

namespace visfit {

void ComputePlotData(const FitProblem& problem, std::span<const FigureFactory> figures,
                     size_t objective_index, FitResult& fit) {
  constexpr size_t kMaxThumbnailRowCount = 4;
  const Objective& objective = *problem.GetSpec().objectives[objective_index];
  ObjectiveResult& objective_result = fit.objectives[objective_index];
  objective_result.charts = std::exchange(objective_result.fit_statistics.charts, {});
  for (const FigureFactory& figure : figures)
    objective_result.charts.append_range(
        figure.make_charts({fit, objective_index, objective.GetTable(), problem}));

  for (auto& [role, png] : objective.RenderStimulusThumbnails())
    objective_result.thumbnails.push_back({-1, role, std::move(png)});
  // Other models may be fitted to conditions that a static image cannot show, such as flicker.
  const Model& model = *problem.GetSpec().model_config->model;
  if (!std::isfinite(fit.cost) || (model.GetCapability<ImageDistance>() == nullptr &&
                                   model.GetCapability<StimulusSensitivity>() == nullptr))
    return;
  for (const size_t row :
       FindLargestResiduals(objective_result.fit_statistics.rows, kMaxThumbnailRowCount)) {
    for (auto& [role, png] : objective.RenderRowThumbnails(row))
      objective_result.thumbnails.push_back({static_cast<int64_t>(row), role, std::move(png)});
  }
}

}  // namespace visfit
