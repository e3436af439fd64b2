// The visfit command line with one additional model, objective, exploration and figure.
#include <visfit/cli/command_line.h>

visfit::ModelFactory MakeLinearTransducerFactory();
visfit::ObjectiveFactory MakeDPrimeObjectiveFactory();
visfit::ExplorationFactory MakeLineScanFactory();
visfit::FigureFactory MakeStandardizedResidualsFactory();

int main(int argc, char** argv) {
  visfit::CommandLineContext context;
  context.catalog.models.AddEntry(MakeLinearTransducerFactory());
  context.catalog.objectives.AddEntry(MakeDPrimeObjectiveFactory());
  context.catalog.explorations.AddEntry(MakeLineScanFactory());
  context.catalog.figures.AddEntry(MakeStandardizedResidualsFactory());
  return visfit::RunCommandLine({argv + 1, argv + argc}, context);
}
