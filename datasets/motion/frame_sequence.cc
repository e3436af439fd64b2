#include "datasets/motion/frame_sequence.h"

#include "datasets/image_io/image_file.h"
#include "visfit/core/input_error.h"
#include "visfit/core/operations.h"

namespace visfit {
namespace {

// Returns the luma of the image at `path` in [0, 1], or its luminance if it has floating-point
// samples. Throws InputError if it cannot be read.
FloatImage ReadFrame(const std::filesystem::path& path) {
  const EncodedImage image = ReadImage(path).pixels;
  Tape tape;
  // Floating-point samples are already luminances.
  return tape.CopyToHost(image.IsAbsoluteLuminance() ? ComputeLuminance(tape, {image, {}}, 1)
                                                     : 1.0 / 255 * ComputeLuma(tape, {image, {}}));
}

}  // namespace

FileChecksum OpenFrameSequence(const std::filesystem::path& directory, Video& video) {
  std::vector<std::filesystem::path> paths = ListImageFiles(directory);
  if (paths.size() < 2)
    throw InputError("{} has one image, but a movie needs at least two frames", directory.string());
  std::string concatenated_checksums;
  for (const std::filesystem::path& path : paths) {
    const ImageFile file = ReadImage(path);
    if (concatenated_checksums.empty()) video.size = file.pixels.size;
    if (const Size size = file.pixels.size; size != video.size)
      throw InputError("{} has {} × {} pixels, but the first frame has {} × {}", path.string(),
                       size.column_count, size.row_count, video.size.column_count,
                       video.size.row_count);
    concatenated_checksums += std::to_string(file.crc32);
  }
  video.frame_count = static_cast<int>(paths.size());
  video.get_frame = [paths = std::move(paths)](int frame_index) {
    return ReadFrame(paths[frame_index]);
  };
  return {directory.string(), ComputeCrc32(concatenated_checksums)};
}

}  // namespace visfit
