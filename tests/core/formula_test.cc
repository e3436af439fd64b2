#include "visfit/core/formula.h"

#include <cmath>
#include <map>
#include <random>

#include "core/formula/analysis.h"
#include "core/formula/bound_formula.h"
#include "tests/support/helpers.h"
#include "visfit/core/input_error.h"

namespace visfit {
namespace {

using Type = Formula::Type;

// Evaluates `text` with `x` and `y` as variables 0 and 1.
Dual EvaluateText(const std::string& text, double x = 2, double y = 3, Type type = Type::kNumber) {
  const Formula formula(text, type);
  std::vector<Dual> values;
  for (const int index : formula.ResolveSymbols({{"x", "y"}}, "name"))
    values.push_back(Dual::MakeVariable(index == 0 ? x : y, index));
  return formula(values);
}

double EvaluateMargin(const std::string& text, double x = 2) {
  return EvaluateText(text, x, 3, Type::kCondition).GetValue();
}

void ExpectDerivativesMatchFiniteDifferences(const std::string& text, double x, double y) {
  constexpr double kStep = 1e-6;
  const Dual result = EvaluateText(text, x, y);
  const double x_derivative =
      (EvaluateText(text, x + kStep, y).GetValue() - EvaluateText(text, x - kStep, y).GetValue()) /
      (2 * kStep);
  const double y_derivative =
      (EvaluateText(text, x, y + kStep).GetValue() - EvaluateText(text, x, y - kStep).GetValue()) /
      (2 * kStep);
  const double tolerance =
      1e-6 * (1 + std::abs(result.GetValue()) + std::abs(x_derivative) + std::abs(y_derivative));
  EXPECT_NEAR(result.GetDerivative(0), x_derivative, tolerance) << text;
  EXPECT_NEAR(result.GetDerivative(1), y_derivative, tolerance) << text;
}

TEST(Formula, FollowsOperatorPrecedence) {
  const std::map<std::string, double> cases = {
      {"1 + x * y", 7},  {"(1 + x) * y", 9}, {"x - y - 1", -2},    {"12 / x / y", 2},
      {"-x^2", -4},      {"x^y^2", 512},     {"x^-1", 0.5},        {"x ** y", 8},
      {"x.^y .* 2", 16}, {"+x", 2},          {"1.5e1 + .5", 15.5}, {"max(x, y) − 1", 2},
      {"cos(pi)", -1},   {"`x` * 2", 4}};
  for (const auto& [text, value] : cases)
    EXPECT_DOUBLE_EQ(EvaluateText(text).GetValue(), value) << text;
}

TEST(Formula, AcceptsDotsAndGreekLettersInNames) {
  const Formula formula("cortex.gain.0 / σ2", Type::kNumber);
  EXPECT_EQ(formula.ResolveSymbols({{"σ2", "cortex.gain.0"}}, "name"), (std::vector{1, 0}));
}

TEST(Formula, ComputesMarginRelativeToThreshold) {
  EXPECT_DOUBLE_EQ(EvaluateMargin("x >= 1.6"), 0.25);
  EXPECT_DOUBLE_EQ(EvaluateMargin("1.6 <= x"), 0.25);
  EXPECT_DOUBLE_EQ(EvaluateMargin("x <= 1.6"), -0.25);
  EXPECT_DOUBLE_EQ(EvaluateMargin("x > 0"), 2);
  EXPECT_DOUBLE_EQ(EvaluateMargin("1 < x < 2.5"), 0.2);
  EXPECT_DOUBLE_EQ(EvaluateMargin("x < 1 or not x > 4"), 0.5);
}

TEST(Formula, ConditionsAreExactAtEquality) {
  for (const auto* text : {"x >= 2", "x <= 2", "x == 2", "not x < 2", "not x != 2", "x != 3"})
    EXPECT_GE(EvaluateMargin(text), 0) << text;
  for (const auto* text : {"x > 2", "x < 2", "x != 2", "not x == 2", "x == 3"})
    EXPECT_LT(EvaluateMargin(text), 0) << text;
}

TEST(Formula, PropagatesNanThroughConditions) {
  for (const auto* text : {"x >= 0", "x < 0", "x != 1", "not x > 0", "x > 0 and y > 0",
                           "y > 0 and max(x, 1) > 0", "x^0 > 0"}) {
    EXPECT_TRUE(std::isnan(EvaluateMargin(text, kNaN))) << text;
  }
}

TEST(Formula, FunctionDerivativesMatchFiniteDifferences) {
  for (const FormulaFunction& function : GetNamedFormulaFunctions()) {
    ExpectDerivativesMatchFiniteDifferences(
        std::string(function.name) + (function.arity == 1 ? "(x * y)" : "(x, y)"), 0.4, 0.7);
  }
  EXPECT_EQ(EvaluateText("x^y + sqrt(x)", 0, 0.7).GetDerivative(0), 0);
  EXPECT_EQ(EvaluateText("x^y", 0, 0.7).GetDerivative(1), 0);
  EXPECT_EQ(EvaluateText("x^2", -3).GetDerivative(0), -6);
}

std::string GenerateRandomFormula(std::mt19937& random, int depth) {
  const std::vector<std::string> leaves = {"x", "y", "1.5", "0.25"};
  if (depth == 0) return leaves[random() % leaves.size()];
  const std::vector<std::string> templates = {"({} + {})",      "({} - {})",
                                              "{} * {}",        "{} / (2 + sin({}))",
                                              "-tanh({}) * {}", "(2 + cos({}))^atan({})"};
  const std::string first_operand = GenerateRandomFormula(random, depth - 1);
  const std::string second_operand =
      GenerateRandomFormula(random, static_cast<int>(random() % depth));
  return std::vformat(templates[random() % templates.size()],
                      std::make_format_args(first_operand, second_operand));
}

TEST(Formula, RandomFormulaDerivativesMatchFiniteDifferences) {
  std::mt19937 random(1);
  for (int iteration = 0; iteration < 300; ++iteration)
    ExpectDerivativesMatchFiniteDifferences(GenerateRandomFormula(random, 4), 0.8, -0.6);
}

TEST(Formula, IgnoresInactiveBranch) {
  const std::string text = "if(x > 0, log(x) * y, y^2)";
  EXPECT_EQ(EvaluateText(text, -1).GetValue(), 9);
  ExpectDerivativesMatchFiniteDifferences(text, -1, 3);
  ExpectDerivativesMatchFiniteDifferences(text, 2, 3);
  EXPECT_TRUE(std::isnan(EvaluateText(text, kNaN).GetValue()));
  EXPECT_INPUT_ERROR(EvaluateText("if(x, 1, 2)"), "expected a condition");
  EXPECT_INPUT_ERROR(EvaluateText("if(x > 1, 2)"), "takes three arguments");
}

// A formula that is classified as linear in x must have a second difference of zero.
TEST(Formula, ClassifiesLinearityAndDiscontinuity) {
  std::mt19937 random(3);
  int linear_count = 0;
  for (int iteration = 0; iteration < 1000; ++iteration) {
    const Formula formula("x + " + GenerateRandomFormula(random, 3), Type::kNumber);
    std::vector<bool> is_variable(formula.GetSymbols().size());
    is_variable[0] = true;
    EXPECT_FALSE(IsDiscontinuousIn(formula, is_variable));
    if (!IsLinearIn(formula, is_variable)) continue;
    ++linear_count;
    const auto evaluate_formula = [&](double x) {
      return EvaluateText(formula.GetText(), x).GetValue();
    };
    EXPECT_NEAR(evaluate_formula(-2) + evaluate_formula(3), 2 * evaluate_formula(0.5), 1e-9)
        << formula.GetText();
  }
  EXPECT_GT(linear_count, 100);
  EXPECT_FALSE(IsLinearIn({"x * y", Type::kNumber}, {true, true}));
  EXPECT_TRUE(IsLinearIn({"if(x > 0, y, -y)", Type::kNumber}, {false, true}));
  EXPECT_TRUE(IsDiscontinuousIn({"if(x > 0, y, -y)", Type::kNumber}, {true, false}));
  EXPECT_FALSE(IsDiscontinuousIn({"floor(x) * y", Type::kNumber}, {false, true}));
}

// An expression with only the parentheses that precedence requires, and its expected value.
struct ExpressionCase {
  std::string text;
  double value;
  int precedence;  // 1 for a sum, 2 for a product, 3 for unary minus, 4 for a power, 5 for a leaf.

  std::string FormatOperand(int min_precedence) const {
    return precedence < min_precedence ? "(" + text + ")" : text;
  }
};

ExpressionCase GenerateRandomExpression(std::mt19937& random, int depth) {
  if (depth == 0)
    return random() % 2 == 0 ? ExpressionCase{"x", 2, 5} : ExpressionCase{"1.25", 1.25, 5};
  const ExpressionCase a = GenerateRandomExpression(random, depth - 1);
  const ExpressionCase b = GenerateRandomExpression(random, static_cast<int>(random() % depth));
  const std::array<ExpressionCase, 6> candidate_expressions = {
      {{a.FormatOperand(1) + "+" + b.FormatOperand(2), a.value + b.value, 1},
       {a.FormatOperand(1) + " - " + b.FormatOperand(2), a.value - b.value, 1},
       {a.FormatOperand(2) + " *" + b.FormatOperand(3), a.value * b.value, 2},
       {a.FormatOperand(2) + "/ " + b.FormatOperand(3), a.value / b.value, 2},
       {"-" + a.FormatOperand(3), -a.value, 3},
       {a.FormatOperand(5) + "^" + b.FormatOperand(3), std::pow(a.value, b.value), 4}}};
  const ExpressionCase& expression = candidate_expressions[random() % candidate_expressions.size()];
  return std::abs(expression.value) < 1e6 ? expression : a;
}

TEST(Formula, ParsesRandomExpressionsWithMinimalParentheses) {
  std::mt19937 random(4);
  for (int iteration = 0; iteration < 2000; ++iteration) {
    const ExpressionCase expression = GenerateRandomExpression(random, 5);
    ASSERT_NEAR(EvaluateText(expression.text).GetValue(), expression.value,
                1e-9 * (1 + std::abs(expression.value)))
        << expression.text;
  }
}

TEST(Formula, BatchEvaluationMatchesSingleRowEvaluation) {
  const Formula formula("exp(-y) * x^2 + sin(x * y) + y", Type::kNumber);
  std::vector<double> xs;
  xs.reserve(700);
  for (int row = 0; row < 700; ++row) xs.push_back(row / 100.0);
  std::vector<double> values(xs.size());
  std::vector<double> derivatives(2 * xs.size());
  BoundFormula(formula, {{}, xs}, xs.size())
      .EvaluateRows(std::vector{0.3, 0.0}, values, derivatives);
  for (size_t row = 0; row < xs.size(); ++row) {
    const Dual single_row_result = EvaluateText(formula.GetText(), xs[row], 0.3);
    ASSERT_DOUBLE_EQ(values[row], single_row_result.GetValue());
    ASSERT_NEAR(derivatives[row], single_row_result.GetDerivative(1), 1e-12);
  }
}

TEST(Formula, VectorizedFunctionsMatchCLibrary) {
  std::vector<double> xs = {0, 709.7, 710, -720, -800, 1e5, -1e300, kInfinity, -kInfinity, kNaN};
  for (int k = 0; k < 1001; ++k) xs.push_back(std::pow(1.03, k - 620) * std::sin(k * k));
  using ReferenceFunction = double (*)(double);
  ForEachSimdTarget([&] {
    for (const auto& [text, reference_function] : std::map<std::string, ReferenceFunction>{
             {"exp(x)", std::exp}, {"sin(x)", std::sin}, {"cos(x)", std::cos}}) {
      std::vector<double> values(xs.size());
      BoundFormula({text, Type::kNumber}, {xs}, xs.size()).EvaluateRows({}, values, {});
      for (size_t i = 0; i < xs.size(); ++i)
        ASSERT_THAT(values[i], testing::NanSensitiveDoubleEq(reference_function(xs[i])))
            << text << xs[i];
    }
  });
}

TEST(Formula, ReportsErrorPositionAndReason) {
  EXPECT_INPUT_ERROR(EvaluateText("1 + * 2"),
                     "at character 5 of '1 + * 2': a number, a name or '(' is missing");
  EXPECT_INPUT_ERROR(EvaluateText("2 x"), "character 3 of '2 x': an operator is missing");
  EXPECT_INPUT_ERROR(EvaluateText("exp(x"), "character 4 of 'exp(x': this '(' is not closed");
  EXPECT_INPUT_ERROR(EvaluateText("sqr(x)"), "did you mean 'sqrt'?");
  EXPECT_INPUT_ERROR(EvaluateText("max(x)"), "takes two arguments");
  EXPECT_INPUT_ERROR(EvaluateText("x > 1"), "expected a number");
  EXPECT_INPUT_ERROR(EvaluateText("z"), "'z' is not a known name");
  EXPECT_INPUT_ERROR(EvaluateText(""), "is missing");
  EXPECT_INPUT_ERROR(EvaluateMargin("x"), "expected a condition");
  EXPECT_INPUT_ERROR(EvaluateMargin("x = 1"), "use '==' for equality");
  EXPECT_INPUT_ERROR(EvaluateMargin("x >= 0,9"), "',' is not expected");
  EXPECT_INPUT_ERROR(EvaluateText(std::string(200, '(') + "x"), "limit of 100");
  EXPECT_INPUT_ERROR(EvaluateText(std::string(200, '-') + "x"), "limit of 100");
  EXPECT_INPUT_ERROR(EvaluateText(std::string(30000, '1')), "limit is 20000");
}

TEST(Formula, ParsesOrRejectsRandomText) {
  const std::vector<std::string> fragments = {
      "x", "1", ".",  "e",     "(",   ")", "+", "-", "^",
      ",", "<", "==", " not ", "exp", "'", "`", " ", "\xff"};
  std::mt19937 random(2);
  int parsed_count = 0;
  for (int iteration = 0; iteration < 5000; ++iteration) {
    std::string text;
    for (size_t length = random() % 7; length > 0; --length)
      text += fragments[random() % fragments.size()];
    try {
      EvaluateText(text);
      ++parsed_count;
    } catch (const InputError& error) {
      ASSERT_THAT(error.what(), testing::HasSubstr("'"));
    }
  }
  EXPECT_GT(parsed_count, 50);
}

TEST(Formula, ParseReturnsFormulaOrFirstError) {
  EXPECT_EQ(Formula::Parse("x + y", Type::kNumber).value().GetSymbols().size(), 2);
  const std::map<std::string, std::string> expected_errors = {
      {"", "a number, a name or '(' is missing here"},
      {"score [%]", "use parentheses for grouping"},
      {"mean score", "an operator is missing"},
      {"if(x > 1) + (", "'if' takes three arguments, got 1"},
      {"max(unknown(x), ", "unknown function 'unknown'"},
      {std::string(1000, '('), "nests deeper than the limit"}};
  for (const auto& [text, expected_error] : expected_errors) {
    const auto formula = Formula::Parse(text, Type::kNumber);
    ASSERT_FALSE(formula.has_value()) << text;
    EXPECT_THAT(formula.error().what(), testing::HasSubstr(expected_error));
  }
}

}  // namespace
}  // namespace visfit
