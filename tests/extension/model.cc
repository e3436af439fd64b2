// The model "linear-transducer": d′ = gain * contrast.
#include <visfit/models/model.h>

#include <visfit/models/capabilities.h>

using namespace visfit;

namespace {

class LinearTransducer final : public ModelBase<ContrastResponse> {
 public:
  LinearTransducer(ConfigTable& /*config*/, ParameterSet& parameters)
      : gain_(parameters.DeclareParameter(
            {.name = "gain", .initial_value = 5, .min = 1, .max = 100})) {}

  DPrimeFunction MakeDPrimeFunction(const Columns& /*conditions*/) const override {
    return {.bind_row = [this](size_t /*row*/, const ParameterValues& p) -> RowDPrimeFunction {
      return [gain = p[gain_]](const Dual& contrast) { return gain * contrast; };
    }};
  }

 private:
  ParameterId gain_;
};

}  // namespace

ModelFactory MakeLinearTransducerFactory() {
  return MakeModelFactory<LinearTransducer>("linear-transducer", "d′ proportional to contrast");
}
