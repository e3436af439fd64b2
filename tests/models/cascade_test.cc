#include <cmath>
#include <nlohmann/json.hpp>

#include "core/parameters/parameter_space.h"
#include "datasets/image_io/image_file.h"
#include "tests/support/helpers.h"
#include "visfit/core/files.h"
#include "visfit/models/capabilities.h"
#include "visfit/models/model.h"

namespace visfit {
namespace {

using Json = nlohmann::json;

// Returns the distance, with derivatives with respect to each untransformed parameter.
Dual ComputeModelDistance(const std::string& model_name, const EncodedImage& a,
                          const EncodedImage& b, const Json& settings, ParameterSet& parameters) {
  ConfigTable config;
  const auto model = MakeBuiltinModels().GetEntry(model_name).make_model(config, parameters);
  std::vector<ParameterOverride> overrides;
  for (const ParameterDeclaration& declaration : parameters.GetDeclarations())
    overrides.push_back(
        {.name = declaration.name,
         .initial_value = settings.value(declaration.name, declaration.initial_value)});
  const ParameterValues p =
      ParameterSpace(parameters, overrides).GetInitialValuesWithDerivatives().groups[0];
  const auto& distance_model = dynamic_cast<const ImageDistance&>(*model);
  const ViewingConditions viewing{settings.value("ppd", 32.0)};
  Tape tape;
  return distance_model.ComputeDistance(distance_model.ComputeResponse(tape, {a, viewing}, p),
                                        distance_model.ComputeResponse(tape, {b, viewing}, p), p);
}

EncodedImage CropTopLeft(const EncodedImage& image, const Json& settings) {
  const Size size = {settings.value("rows", image.size.row_count),
                     settings.value("columns", image.size.column_count)};
  std::vector<uint8_t> codes;
  for (int row = 0; row < size.row_count; ++row) {
    std::copy_n(&std::get<0>(image.codes)[Size{row, 3 * image.size.column_count}.GetArea()],
                3 * size.column_count, std::back_inserter(codes));
  }
  return {size, 3, 255, codes};
}

class CascadeReference : public testing::TestWithParam<std::string> {};

// The reference files contain double-precision values from a PyTorch implementation.
TEST_P(CascadeReference, MatchesReferenceDistancesAndGradients) {
  REQUIRE_DATA(path, GetParam());
  REQUIRE_DATA(tid_directory, "tid2013");
  const Json reference_json = Json::parse(ReadFile(path, 1 << 20));
  const Json& settings = reference_json["settings"];
  ASSERT_FALSE(reference_json["pairs"].empty());
  double max_distance_error = 0;
  double max_gradient_error = 0;
  for (const auto& [name, expected] : reference_json["pairs"].items()) {
    const EncodedImage a = CropTopLeft(
        ReadImage(tid_directory / "reference_images" / ("I" + name.substr(1, 2) + ".BMP")).pixels,
        settings);
    const EncodedImage b = CropTopLeft(
        ReadImage(tid_directory / "distorted_images" / (name + ".bmp")).pixels, settings);
    ParameterSet parameters;
    const Dual distance = ComputeModelDistance("cascade", a, b, settings, parameters);
    max_distance_error = std::max(
        std::abs(distance.GetValue() / expected["distance"].get<double>() - 1), max_distance_error);
    double max_scaled_derivative = 0;
    double max_scaled_error = 0;
    for (int i = 0; const ParameterDeclaration& declaration : parameters.GetDeclarations()) {
      const double value = settings.value(declaration.name, declaration.initial_value);
      const double derivative = expected["gradient"].value(declaration.name, 0.0);
      max_scaled_derivative = std::max(max_scaled_derivative, std::abs(value * derivative));
      max_scaled_error =
          std::max(std::abs(value * (distance.GetDerivative(i++) - derivative)), max_scaled_error);
    }
    max_gradient_error = std::max(max_scaled_error / max_scaled_derivative, max_gradient_error);
    ASSERT_TRUE(std::isfinite(distance.GetValue() + distance.GetDerivative(0)));
  }
  std::cout << "largest relative errors: distance " << max_distance_error << ", gradient "
            << max_gradient_error << '\n';
  EXPECT_LT(max_distance_error, 1e-4);
  EXPECT_LT(max_gradient_error, 1e-3);
}

INSTANTIATE_TEST_SUITE_P(Files, CascadeReference,
                         testing::Values("values_at_start.json", "values_elsewhere.json"));

TEST(ImageDistances, AreFiniteForUniformImagesAndZeroForIdenticalImages) {
  const Size size = {19, 26};
  EncodedImage impulse = MakeUniformImage(size, 0);
  std::get<0>(impulse.codes)[200] = 255;
  const std::vector<EncodedImage> images = {MakeUniformImage(size, 0), MakeUniformImage(size, 255),
                                            impulse, MakeTestImage(size, 1)};
  for (const auto* name : {"cascade", "psnr", "ssim", "nlpd"}) {
    for (const EncodedImage& a : images) {
      for (const EncodedImage& b : images) {
        ParameterSet parameters;
        const Dual distance = ComputeModelDistance(name, a, b, Json::object(), parameters);
        EXPECT_TRUE(&a == &b ? distance.GetValue() == 0
                             : distance.GetValue() > 0 && std::isfinite(distance.GetValue()))
            << name << " " << distance.GetValue();
        for (const auto& [variable_index, derivative] : distance.GetPartials())
          EXPECT_TRUE(&a == &b ? derivative == 0 : std::isfinite(derivative)) << name;
      }
    }
  }
}

}  // namespace
}  // namespace visfit
