#include "visfit/cli/command_line.h"

int main(int argc, char** argv) { return visfit::RunCommandLine({argv + 1, argv + argc}); }
