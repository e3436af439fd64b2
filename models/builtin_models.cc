#include "visfit/models/model.h"

namespace visfit {

Registry<ModelFactory> MakeBuiltinModels() {
  Registry<ModelFactory> registry("model");
  VISFIT_REGISTER(registry, MakeCascadeFactory);
  VISFIT_REGISTER(registry, MakeWatsonSolomonFactory);
  VISFIT_REGISTER(registry, MakeStandardObserverFactory);
  VISFIT_REGISTER(registry, MakePlainCsfFactory);
  VISFIT_REGISTER(registry, MakeCastleCsfFactory);
  VISFIT_REGISTER(registry, MakeStelaCsfFactory);
  VISFIT_REGISTER(registry, MakeTransducerFactory);
  VISFIT_REGISTER(registry, MakeTwoStageFactory);
  VISFIT_REGISTER(registry, MakeSigmoidFactory);
  VISFIT_REGISTER(registry, MakeFormulaFactory);
  VISFIT_REGISTER(registry, MakeEquationsFactory);
  VISFIT_REGISTER(registry, MakeWilsonCowanFactory);
  VISFIT_REGISTER(registry, MakeShuntingNetworkFactory);
  VISFIT_REGISTER(registry, MakePsnrFactory);
  VISFIT_REGISTER(registry, MakeSsimFactory);
  VISFIT_REGISTER(registry, MakeMsSsimFactory);
  VISFIT_REGISTER(registry, MakeGmsdFactory);
  VISFIT_REGISTER(registry, MakeNlpdFactory);
  VISFIT_REGISTER(registry, MakeNeumannFactory);
  VISFIT_REGISTER(registry, MakeMirageFactory);
  VISFIT_REGISTER(registry, MakeWilsonBergenFactory);
  VISFIT_REGISTER(registry, MakeNoisyOrFactory);
  VISFIT_REGISTER(registry, MakeParticlesFactory);
  VISFIT_REGISTER(registry, MakeExactBayesFactory);
  VISFIT_REGISTER(registry, MakeLucasKanadeFactory);
  VISFIT_REGISTER(registry, MakeHornSchunckFactory);
  VISFIT_REGISTER(registry, MakeWeissFactory);
  VISFIT_REGISTER(registry, MakeSimoncelliHeegerFactory);
  VISFIT_REGISTER(registry, MakeBayerlNeumannFactory);
  VISFIT_REGISTER(registry, MakeTlapaleFactory);
  VISFIT_REGISTER(registry, MakeFlowFilesFactory);
  VISFIT_REGISTER(registry, MakeSpeedObserverFactory);
  VISFIT_REGISTER(registry, MakeScanpathFactory);
  VISFIT_REGISTER(registry, MakeWalkFactory);
  VISFIT_REGISTER(registry, MakeProgramFactory);
  return registry;
}

}  // namespace visfit
