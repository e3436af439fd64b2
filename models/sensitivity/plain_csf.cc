#include "models/sensitivity/csf_forms.h"
#include "visfit/models/capabilities.h"
#include "visfit/models/model.h"

namespace visfit {
namespace {

// Evaluates one parametric contrast sensitivity function at each row's frequency.
class PlainCsf final : public ModelBase<ConditionSensitivity> {
 public:
  PlainCsf(ConfigTable& config, ParameterSet& parameters) : csf_(DeclareCsf(config, parameters)) {}

  std::unique_ptr<BatchPredictor> MakePredictor(const Columns& data) const override {
    return csf_.make_predictor(data);
  }
  std::vector<ParameterId> GetSensitivityScaleParameters() const override { return {csf_.gain}; }

 private:
  ContrastSensitivityFunction csf_;
};

}  // namespace

ModelFactory MakePlainCsfFactory() {
  return MakeModelFactory<PlainCsf>("csf", "nine forms of sensitivity against frequency");
}

}  // namespace visfit
