#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "visfit/core/image.h"

namespace visfit {

// Returns the message of the `InputError` that `action` throws. Fails the test if none is thrown.
std::string CaptureInputError(const std::function<void()>& action);

#define EXPECT_INPUT_ERROR(statement, substring) \
  EXPECT_THAT(CaptureInputError([&] { statement; }), ::testing::HasSubstr(substring))

// Returns the path of an external data file or directory in VISFIT_DATA, or `std::nullopt` if it is
// not found.
std::optional<std::filesystem::path> FindExternalData(const std::string& name);

#define REQUIRE_DATA(variable, name)                                          \
  const std::filesystem::path variable = FindExternalData(name).value_or(""); \
  if ((variable).empty()) GTEST_SKIP() << "needs '" << (name) << "' in a directory of VISFIT_DATA"

// Runs `check` once with the kernels of each instruction set that the CPU supports.
void ForEachSimdTarget(const std::function<void()>& check);

// Returns an RGB image with structure at several scales. Uniform noise of up to ±`noise_amplitude`
// is added to each code.
EncodedImage MakeTestImage(Size size, unsigned scene_seed, double noise_amplitude = 0);
// Returns a grayscale image in which every pixel equals `code`.
EncodedImage MakeUniformImage(Size size, uint8_t code);

// A temporary directory that is removed recursively on destruction.
class TemporaryDirectory {
 public:
  TemporaryDirectory();
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;
  ~TemporaryDirectory();

  std::string operator/(const std::string& name) const { return (path_ / name).string(); }
  // Writes the file `name` and returns its path. An image must have 8-bit codes, and is written as
  // PNG or JPEG if `name` ends in .png or .jpg, and otherwise as BMP.
  std::string WriteFile(const std::string& name, std::string_view contents) const;
  std::string WriteFile(const std::string& name, const EncodedImage& image) const;
  std::string ReadContents(const std::string& name) const;

  // Writes `scene_count` reference images, `noise_level_count` noisy versions of each, and
  // scores.csv, whose path it returns. Scores decrease with noise.
  std::string WriteQualityDataset(int scene_count, int noise_level_count,
                                  Size size = {24, 32}) const;

 private:
  std::filesystem::path path_;
};

}  // namespace visfit
