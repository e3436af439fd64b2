#include "visfit/studies/figure.h"

namespace visfit {

Registry<FigureFactory> MakeBuiltinFigures() {
  Registry<FigureFactory> figures("figure");
  VISFIT_REGISTER(figures, MakeFittedCurvesFactory);
  return figures;
}

}  // namespace visfit
