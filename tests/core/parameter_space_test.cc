#include "core/parameters/parameter_space.h"

#include <cmath>

#include "tests/support/helpers.h"

namespace visfit {
namespace {

ParameterSpace MakeParameterSpace(const std::vector<ParameterOverride>& overrides) {
  ParameterSet parameters;
  parameters.DeclareParameter({.name = "width", .initial_value = 0.7, .min = 0.1, .max = 3});
  parameters.DeclareParameter({.name = "fraction",
                               .kind = ParameterKind::kFraction,
                               .initial_value = 0.5,
                               .min = 0,
                               .max = 1});
  parameters.DeclareParameter(
      {.name = "constant", .initial_value = 2.0, .min = 1, .max = 9, .is_fixed = true});
  return {parameters, overrides};
}

ParameterOverride MakeTieOverride(const std::string& name, const std::string& formula) {
  return {.name = name, .source_location = "s:1", .tie = Formula(formula, Formula::Type::kNumber)};
}

TEST(ParameterSpace, UsesLogCoordinateForPositiveParameter) {
  const ParameterSpace space = MakeParameterSpace({});
  EXPECT_THAT(space.GetInitialPoint(), testing::ElementsAre(std::log(0.7), 0.5));
  const ParameterSpace::Values values =
      space.ToParameterValues(std::vector{0.0, 0.25}, /*compute_derivatives=*/true);
  EXPECT_EQ(values.entries[0].GetValue(), 1);
  EXPECT_EQ(values.entries[1].GetDerivative(1), 1);
  EXPECT_FALSE(values.entries[2].HasDerivatives());
  EXPECT_EQ(space.ToParameterValues(space.GetInitialPoint(), /*compute_derivatives=*/true)
                .entries[0]
                .GetDerivative(0),
            0.7);
  EXPECT_EQ(space.ToParameterValues(std::vector{std::log(3), 0.0}, /*compute_derivatives=*/false)
                .entries[0]
                .GetValue(),
            3);
}

TEST(ParameterSpace, EqualBoundsFixParameterAndInitialValueFreesIt) {
  const ParameterSpace space = MakeParameterSpace(
      {{.name = "width", .min = 2, .max = 2}, {.name = "constant", .initial_value = 3.0}});
  EXPECT_THAT(space.GetInitialPoint(), testing::ElementsAre(0.5, std::log(3)));
  EXPECT_EQ(space.ToParameterValues(space.GetInitialPoint(), /*compute_derivatives=*/false)
                .entries[0]
                .GetValue(),
            2);
}

TEST(ParameterSpace, PropagatesDerivativesThroughTiesInAnyOrder) {
  const ParameterSpace space = MakeParameterSpace(
      {MakeTieOverride("width", "constant / 4"), MakeTieOverride("constant", "fraction^2")});
  const Dual width =
      space.ToParameterValues(std::vector{0.6}, /*compute_derivatives=*/true).entries[0];
  EXPECT_DOUBLE_EQ(width.GetValue(), 0.09);
  EXPECT_DOUBLE_EQ(width.GetDerivative(0), 0.3);
  EXPECT_TRUE(std::isnan(space.ToParameterValues(std::vector{0.0}, /*compute_derivatives=*/false)
                             .entries[0]
                             .GetValue()));
}

TEST(ParameterSpace, RecordsFixReason) {
  ParameterSpace space = MakeParameterSpace({});
  space.FixParameter(0, FixReason::kSetsScale);
  EXPECT_EQ(space.GetEntries()[0].fix_reason, FixReason::kSetsScale);
  EXPECT_EQ(space.GetEntries()[2].fix_reason, FixReason::kNone);
  EXPECT_THAT(space.GetInitialPoint(), testing::ElementsAre(0.5));
}

TEST(ParameterSet, FindsParametersByName) {
  ParameterSet parameters;
  parameters.DeclareParameter({.name = "width"});
  const ParameterId gain = parameters.DeclareParameter({.name = "gain"});
  EXPECT_EQ(parameters.GetParameter("gain"), gain);
  EXPECT_FALSE(parameters.FindParameter("height").has_value());
  EXPECT_THROW(parameters.GetParameter("height"), std::logic_error);
}

TEST(ParameterSpace, RejectsInvalidOverrides) {
  EXPECT_INPUT_ERROR(MakeParameterSpace({{.name = "widht", .source_location = "s:4"}}),
                     "s:4: unknown parameter 'widht'; did you mean 'width'?");
  EXPECT_INPUT_ERROR(MakeParameterSpace({{.name = "width", .initial_value = 5.0}}),
                     "the start of 'width' must be in [0.1, 3], got 5");
  EXPECT_INPUT_ERROR(MakeParameterSpace({{.name = "width", .min = 1}}),
                     "must be in [1, 3], got 0.7");
  EXPECT_INPUT_ERROR(MakeParameterSpace({{.name = "width", .min = 4}}), "must not exceed its max");
  EXPECT_INPUT_ERROR(MakeParameterSpace({{.name = "width", .min = 0}}), "must be in (0, inf)");
  EXPECT_INPUT_ERROR(MakeParameterSpace({{.name = "width", .fixed_value = 0.0}}),
                     "must be in (0, inf)");
  EXPECT_INPUT_ERROR(MakeParameterSpace({{.name = "fraction", .max = 2}}), "must be in [0, 1]");
  EXPECT_INPUT_ERROR(
      MakeParameterSpace({{.name = "width", .initial_value = 1.0, .fixed_value = 1.0}}),
      "accepts only one of");
  EXPECT_INPUT_ERROR(MakeParameterSpace({MakeTieOverride("width", "fraction - 1")}),
                     "a value that is invalid for kind 'positive'");
  EXPECT_INPUT_ERROR(MakeParameterSpace({MakeTieOverride("width", "width")}),
                     "cyclic ties: width -> width");
  EXPECT_INPUT_ERROR(MakeParameterSpace({MakeTieOverride("width", "fraction"),
                                         MakeTieOverride("fraction", "constant"),
                                         MakeTieOverride("constant", "fraction")}),
                     "cyclic ties: fraction -> constant -> fraction");
}

}  // namespace
}  // namespace visfit
