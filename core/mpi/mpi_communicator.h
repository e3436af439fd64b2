#pragma once

#include "core/parallel/communicator.h"

namespace visfit {

// Initializes MPI, which is allowed once per process. All later MPI calls must come from the
// calling thread.
std::unique_ptr<Communicator> InitializeMpiCommunicator();

}  // namespace visfit
