#include "core/parallel/communicator.h"

#include <algorithm>
#include <cstdlib>

#include "core/mpi/mpi_communicator.h"
#include "visfit/core/input_error.h"

namespace visfit {

// MPI initialization takes about 0.3 s, so it is done only under a launcher. Slurm sets the job's
// task count in batch scripts too, but sets SLURM_STEP_NUM_TASKS only under srun.
std::unique_ptr<Communicator> InitializeCommunicator() {
  const auto read_count_variable = [](const char* variable_name) {
    const char* const value = std::getenv(variable_name);
    return value == nullptr ? 1 : std::strtol(value, nullptr, 10);
  };
  const long rank_count = std::max(
      {1L, read_count_variable("OMPI_COMM_WORLD_SIZE"), read_count_variable("PMI_SIZE"),
       std::getenv("PMIX_RANK") != nullptr ? read_count_variable("SLURM_STEP_NUM_TASKS") : 1});
  if (rank_count == 1) return std::make_unique<Communicator>();
#ifdef VISFIT_MPI
  return InitializeMpiCommunicator();
#else
  throw InputError(
      "visfit was built without MPI, but was started on {} ranks; rebuild it with "
      "'make program MPI=ON'",
      rank_count);
#endif
}

}  // namespace visfit
