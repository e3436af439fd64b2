#pragma once

#include <cstdint>
#include <filesystem>

#include "visfit/core/image.h"

namespace visfit {

inline constexpr int64_t kMaxPixelCount = int64_t{1} << 27;

struct ImageFile {
  EncodedImage pixels;
  uint32_t crc32 = 0;
};

// Decodes the image at `path`. The format is detected from the contents, except that van Hateren
// images are detected by extension (.iml or .imc). Code values are not converted: an embedded gamma
// or color profile is ignored. Transparent pixels of an integer image are composited over mid-gray.
// Throws InputError for a missing, truncated, unsupported or oversized file.
ImageFile ReadImage(const std::filesystem::path& path);

// Validates and normalizes in-memory `pixels` with 1 to 4 channels, as `ReadImage` does. Borrowed
// samples are copied only if they must be modified.
ImageFile MakeImageFile(EncodedImage pixels);

std::vector<std::string> GetImageExtensions();

// Returns the files with an image extension in the directory `path`, in natural order, or `path`
// itself if it is not a directory. Throws InputError if the directory has no images.
std::vector<std::filesystem::path> ListImageFiles(const std::filesystem::path& path);

// Maps gray codes linearly to contrast: 0 at the middle code, such as 128, and 1 at white.
// Luminance samples yield their contrast relative to the mean. Throws InputError for a color image.
FloatImage ConvertToContrastImage(const EncodedImage& pixels);

}  // namespace visfit
