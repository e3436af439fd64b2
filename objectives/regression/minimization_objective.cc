// The objective `minimize`: the cost is the model's value, summed over the rows if there are data.
#include <numeric>

#include "objectives/base/table_predictor.h"

namespace visfit {
namespace {

class ModelValueCostFunction final : public CostFunctionBase {
 public:
  ModelValueCostFunction(const Table& table, const CostFunctionContext& context)
      : predictor_(table, context) {
    SetProperties({.problem = predictor_.GetProperties(),
                   .output_count = 1,
                   .cost_monotonic_statistics = {kModelValueStatistic.name},
                   .is_discontinuous_in = std::bind_front(&BatchPredictor::IsDiscontinuousIn,
                                                          &predictor_.GetFirstPredictor())});
  }

  Evaluation EvaluateCost(GroupValues p, Derivatives derivatives,
                          const Executor& executor) const override {
    const auto [values, jacobian] =
        predictor_.PredictInGroupOrder(p, derivatives != Derivatives::kNone, executor);
    const double sum = std::accumulate(values.begin(), values.end(), 0.0);
    Evaluation evaluation{.cost = sum, .outputs = {sum}};
    for (auto column_begin = jacobian.begin(); column_begin != jacobian.end();
         column_begin += std::ssize(values))
      evaluation.gradient.push_back(
          std::accumulate(column_begin, column_begin + std::ssize(values), 0.0));
    return evaluation;
  }

  FitStatistics ComputeStatistics(GroupValues /*p*/, std::span<const double> outputs,
                                  double /*fitted_parameter_count*/) const override {
    return {.statistics = {kModelValueStatistic.MakeStatistic(outputs[0])}};
  }

 private:
  TablePredictor predictor_;
};

class MinimizationObjective final : public Objective {
 public:
  explicit MinimizationObjective(ObjectiveData data) : data_(std::move(data)) {}

  const ObjectiveData& GetData() const override { return data_; }

  std::unique_ptr<CostFunction> MakeCostFunction(
      const CostFunctionContext& context) const override {
    return std::make_unique<ModelValueCostFunction>(data_.table, context);
  }

 private:
  std::unique_ptr<Objective> MakeCopy(const DataChange& change) const override {
    return std::make_unique<MinimizationObjective>(ObjectiveData{
        change.row_indices ? data_.table.SelectRows(*change.row_indices) : data_.table,
        data_.files});
  }

  ObjectiveData data_;
};

std::unique_ptr<Objective> LoadObjective(const DataRequest& request) {
  return std::make_unique<MinimizationObjective>(
      request.data_path.empty() ? ObjectiveData() : ReadObjectiveData(request, {}));
}

}  // namespace

ObjectiveFactory MakeMinimizationFactory() {
  return {"minimize",
          "minimizes the model's value, summed over the rows if there are data",
          {GetCapabilityId<TabularModel>()},
          [](ConfigTable& /*config*/) {
            return ObjectiveLoader{.statistics = {kModelValueStatistic},
                                   .primary_statistic = kModelValueStatistic.name,
                                   .load_objective = LoadObjective,
                                   .data_requirement = ObjectiveLoader::DataRequirement::kOptional};
          }};
}

}  // namespace visfit
