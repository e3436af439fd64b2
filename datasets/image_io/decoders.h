#pragma once

#include <string_view>

#include "visfit/core/image.h"

namespace visfit {

// Each decoder takes the contents of a file, and throws InputError if they are corrupt or
// unsupported. An alpha channel, if returned, is the last channel.

EncodedImage DecodeJpeg(std::string_view file_bytes);
EncodedImage DecodePngOrBmp(std::string_view file_bytes);
EncodedImage DecodeTiff(std::string_view file_bytes);
EncodedImage DecodeOpenExr(std::string_view file_bytes);
EncodedImage DecodeNetpbm(std::string_view file_bytes);  // Decodes PGM, PPM and PFM.
EncodedImage DecodeVanHateren(std::string_view file_bytes);

// Throws InputError if the image is empty or has more than `kMaxPixelCount` (2^27) pixels. Decoders
// call this before allocating pixels.
void ValidateImageSize(int64_t row_count, int64_t column_count);

}  // namespace visfit
