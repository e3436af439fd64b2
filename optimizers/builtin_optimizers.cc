#include "visfit/optimizers/minimizer.h"

namespace visfit {

Registry<OptimizerFactory> MakeBuiltinOptimizers() {
  Registry<OptimizerFactory> optimizers("optimizer");
  VISFIT_REGISTER(optimizers, MakeLevenbergMarquardtFactory);
  VISFIT_REGISTER(optimizers, MakeVariableProjectionFactory);
  VISFIT_REGISTER(optimizers, MakeLbfgsFactory);
  VISFIT_REGISTER(optimizers, MakeSlsqpFactory);
  VISFIT_REGISTER(optimizers, MakeBobyqaFactory);
  VISFIT_REGISTER(optimizers, MakeSubplexFactory);
  VISFIT_REGISTER(optimizers, MakeMultistartFactory);
  VISFIT_REGISTER(optimizers, MakeAnnealingFactory);
  VISFIT_REGISTER(optimizers, MakeCmaEsFactory);
  VISFIT_REGISTER(optimizers, MakeEschFactory);
  VISFIT_REGISTER(optimizers, MakeCrsFactory);
  VISFIT_REGISTER(optimizers, MakePortfolioFactory);
  return optimizers;
}

}  // namespace visfit
