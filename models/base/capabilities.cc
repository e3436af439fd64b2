#include "visfit/models/capabilities.h"

#include "visfit/core/operations.h"

namespace visfit {

TensorList ImageDistance::ComputeDifferenceMaps(const TensorList& reference,
                                                const TensorList& distorted,
                                                const ParameterValues& /*p*/) const {
  TensorList maps;
  for (size_t i = 0; i < reference.size(); ++i)
    maps.push_back(ComputeSumOfSquares({reference[i] - distorted[i]}));
  return maps;
}

}  // namespace visfit
