#include "tests/support/helpers.h"

#include <hwy/targets.h>
#include <stb_image_write.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <random>

#include "visfit/core/files.h"
#include "visfit/core/input_error.h"
#include "visfit/datasets/data_search_path.h"

namespace visfit {

std::string CaptureInputError(const std::function<void()>& action) {
  try {
    action();
  } catch (const InputError& error) {
    return error.what();
  }
  ADD_FAILURE() << "expected an InputError, but none was thrown";
  return "";
}

std::optional<std::filesystem::path> FindExternalData(const std::string& name) {
  try {
    return DataSearchPath({}).ResolvePath(name);
  } catch (const InputError&) {
    return {};
  }
}

void ForEachSimdTarget(const std::function<void()>& check) {
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    check();
  }
  hwy::SetSupportedTargetsForTest(0);
}

EncodedImage MakeTestImage(Size size, unsigned scene_seed, double noise_amplitude) {
  std::mt19937 texture_generator(scene_seed);
  std::mt19937 noise_generator(scene_seed + 1000);
  std::uniform_real_distribution<double> distribution(-1, 1);
  std::vector<uint8_t> codes;
  for (int row = 0; row < size.row_count; ++row) {
    for (int column = 0; column < size.column_count * 3; ++column) {
      const double code = 120 + 50 * std::sin(0.03 * column + scene_seed) * std::cos(0.2 * row) +
                          (column / 21 + row / 9) % 2 * 30 +
                          (4 + 3 * (scene_seed % 5)) * distribution(texture_generator) +
                          noise_amplitude * distribution(noise_generator);
      codes.push_back(static_cast<uint8_t>(std::clamp(code, 0.0, 255.0)));
    }
  }
  return {size, 3, 255, std::move(codes)};
}

EncodedImage MakeUniformImage(Size size, uint8_t code) {
  return {size, 1, 255, std::vector<uint8_t>(size.GetArea(), code)};
}

TemporaryDirectory::TemporaryDirectory() {
  std::string path_template = (std::filesystem::temp_directory_path() / "visfit-XXXXXX").string();
  path_ = mkdtemp(path_template.data());
}

TemporaryDirectory::~TemporaryDirectory() { std::filesystem::remove_all(path_); }

std::string TemporaryDirectory::WriteFile(const std::string& name,
                                          std::string_view contents) const {
  std::filesystem::create_directories((path_ / name).parent_path());
  std::ofstream(path_ / name, std::ios::binary) << contents;
  return *this / name;
}

std::string TemporaryDirectory::WriteFile(const std::string& name,
                                          const EncodedImage& image) const {
  std::string path = WriteFile(name, "");
  const auto [row_count, column_count] = image.size;
  const uint8_t* const codes = std::get<std::vector<uint8_t>>(image.codes).data();
  if (name.ends_with(".png")) {
    stbi_write_png(path.c_str(), column_count, row_count, image.channel_count, codes, 0);
  } else if (name.ends_with(".jpg")) {
    stbi_write_jpg(path.c_str(), column_count, row_count, image.channel_count, codes, 100);
  } else {
    stbi_write_bmp(path.c_str(), column_count, row_count, image.channel_count, codes);
  }
  return path;
}

std::string TemporaryDirectory::ReadContents(const std::string& name) const {
  return ReadFile(path_ / name, 1 << 30);
}

std::string TemporaryDirectory::WriteQualityDataset(int scene_count, int noise_level_count,
                                                    Size size) const {
  std::string csv_text = "reference,distorted,mos,level\n";
  for (int scene = 0; scene < scene_count; ++scene) {
    WriteFile(StrFormat("r{}.png", scene), MakeTestImage(size, scene));
    for (int noise_level = 1; noise_level <= noise_level_count; ++noise_level) {
      WriteFile(StrFormat("d{}_{}.png", scene, noise_level),
                MakeTestImage(size, scene, 6.0 * noise_level));
      csv_text +=
          StrFormat("r{0}.png,d{0}_{1}.png,{2:.3f},{1}\n", scene, noise_level,
                    8 - 2 * std::sqrt(noise_level) + 0.2 * std::sin(7 * scene + 3 * noise_level));
    }
  }
  return WriteFile("scores.csv", csv_text);
}

}  // namespace visfit
