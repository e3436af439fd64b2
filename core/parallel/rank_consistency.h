// Checks that all MPI ranks have the same inputs. Every rank must make the same calls in the same
// order. Each check throws InputError on all ranks, and does nothing in a single process.
#pragma once

#include <filesystem>
#include <span>
#include <string_view>

#include "core/parallel/communicator.h"
#include "visfit/core/files.h"

namespace visfit {

// Compares `contents` between the ranks. `description`, such as "seed", names it in the error
// message.
void RequireEqualOnAllRanks(const Communicator& communicator, std::string_view description,
                            std::string_view contents);

// Compares the contents of the regular files at `paths`. A file that is absent or empty on a rank
// is not compared there, because a rank needs only the images of the tasks that it runs.
void RequireEqualFilesOnAllRanks(const Communicator& communicator,
                                 std::span<const std::filesystem::path> paths);

// Compares the checksums in `files`, and then the contents of the files.
void RequireEqualDataOnAllRanks(const Communicator& communicator,
                                std::span<const FileChecksum> files);

}  // namespace visfit
