#pragma once

#include <filesystem>

#include "core/image/motion/video.h"
#include "visfit/core/files.h"

namespace visfit {

// Sets the frames of `video` to the images in `directory`, ordered by the numbers in their names,
// and returns their combined checksum. Throws InputError unless there are at least two images, all
// of the same size.
FileChecksum OpenFrameSequence(const std::filesystem::path& directory, Video& video);

}  // namespace visfit
