#pragma once

#include <optional>
#include <vector>

#include "visfit/core/executor.h"
#include "visfit/optimizers/minimizer.h"

namespace visfit {

// The combined result of all starts.
struct MultistartSummary {
  // Optima within the loose tolerance of the lowest cost, in ascending order.
  std::vector<Optimum> best_optima;
  int start_count = 0;           // Independent starts that reached a finite cost.
  int agreeing_start_count = 0;  // Independent starts that ended in `best_optima`.
  bool is_stopping_rule_met = false;
};

// Runs `minimizer` from `initial_context.start` and then from points of a Sobol sequence. It runs
// `requested_start_count` starts or, if that is unset, continues until a lower cost is unlikely to
// have been missed. The result does not depend on the thread count. If `known_optimum` is set, it
// is used as the result of the first start.
MultistartSummary RunMultistart(const Minimizer& minimizer, const MinimizerContext& initial_context,
                                std::optional<int> requested_start_count, const Executor& executor,
                                const std::optional<Optimum>& known_optimum = {});

}  // namespace visfit
