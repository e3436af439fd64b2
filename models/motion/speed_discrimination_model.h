#pragma once

#include "visfit/models/capabilities.h"

namespace visfit {

// Predicts the probability that a test stimulus appears faster than a reference, excluding lapses.
// It reads the columns `level` (the test speed), `test_contrast`, `ref_speed` and `ref_contrast`.
class SpeedDiscriminationModel {
 public:
  static constexpr auto kDescription = "a speed discrimination probability";

  virtual ~SpeedDiscriminationModel() = default;

  virtual std::unique_ptr<BatchPredictor> MakePredictor(const Columns& trials) const = 0;
};

}  // namespace visfit
