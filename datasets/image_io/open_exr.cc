#include <ImfChannelList.h>
#include <ImfFrameBuffer.h>
#include <ImfHeader.h>
#include <ImfInputFile.h>
#include <ImfStdIO.h>

#include <IexBaseExc.h>

#include <algorithm>

#include "datasets/image_io/decoders.h"
#include "visfit/core/input_error.h"

namespace visfit {

EncodedImage DecodeOpenExr(std::string_view file_bytes) {
  try {
    Imf::StdISStream stream;
    stream.str(std::string(file_bytes));
    Imf::InputFile input(stream, /*numThreads=*/0);
    const Imath::Box2i window = input.header().dataWindow();
    ValidateImageSize(int64_t{window.max.y} - window.min.y + 1,
                      int64_t{window.max.x} - window.min.x + 1);
    const auto has_channel = [&](const char* name) {
      return input.header().channels().findChannel(name) != nullptr;
    };
    const std::vector<const char*> channel_names =
        has_channel("R") ? std::vector{"R", "G", "B"} : std::vector{"Y"};
    if (!std::ranges::all_of(channel_names, has_channel) || has_channel("RY"))
      throw InputError("the OpenEXR file needs the channels R, G and B, or Y alone");
    const Size size{window.max.y - window.min.y + 1, window.max.x - window.min.x + 1};
    std::vector<float> samples(size.GetArea() * channel_names.size());
    Imf::FrameBuffer frame_buffer;
    for (size_t k = 0; k < channel_names.size(); ++k)
      frame_buffer.insert(channel_names[k], Imf::Slice::Make(Imf::FLOAT, &samples[k], window,
                                                             sizeof(float) * channel_names.size()));
    input.setFrameBuffer(frame_buffer);
    input.readPixels(window.min.y, window.max.y);
    return {.size = size,
            .channel_count = static_cast<int>(channel_names.size()),
            .codes = std::move(samples)};
  } catch (const Iex::BaseExc& error) {
    throw InputError("truncated or damaged OpenEXR file (decoder: {})", error.what());
  }
}

}  // namespace visfit
