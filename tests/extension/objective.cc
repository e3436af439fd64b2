// The objective "d-primes": fits a contrast response to the columns contrast, d_prime and se.
#include <visfit/objectives/objective.h>

#include <visfit/models/capabilities.h>

using namespace visfit;

namespace {

LeastSquaresSpec::RowFunction MakeRowFunction(const Table& table,
                                              const CostFunctionContext& context) {
  return [d_prime_function =
              context.model.GetCapability<ContrastResponse>()->MakeDPrimeFunction(table),
          contrasts = table.GetNumericColumn("contrast")](size_t row, const ParameterValues& p) {
    return d_prime_function.bind_row(row, p)(contrasts[row]);
  };
}

ObjectiveLoader MakeLoader(ConfigTable& /*config*/) {
  return MakeLeastSquaresLoader({.observation_column = "d_prime",
                                 .standard_error_column = "se",
                                 .condition_columns = {"contrast"},
                                 .make_row_function = MakeRowFunction,
                                 .method_description = "by inverse-variance weighting of d-prime"});
}

}  // namespace

ObjectiveFactory MakeDPrimeObjectiveFactory() {
  return {"d-primes",
          "measured d′ as a function of contrast",
          {GetCapabilityId<ContrastResponse>()},
          MakeLoader};
}
