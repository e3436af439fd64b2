#include "visfit/core/dual.h"

#include <algorithm>
#include <cmath>

namespace visfit {
Dual Dual::MakeVariable(double value, int variable_index, double derivative) {
  Dual dual(value);
  dual.partials_ = {{variable_index, derivative}};
  return dual;
}

double Dual::GetDerivative(int variable_index) const {
  const auto matching_partial =
      std::ranges::find(partials_, variable_index, &Partial::variable_index);
  return matching_partial == partials_.end() ? 0 : matching_partial->derivative;
}

Dual Dual::ApplyChainRule(double value, double derivative) const {
  Dual result = *this;
  result.UpdateByChainRule(value, derivative);
  return result;
}

void Dual::UpdateByChainRule(double value, double derivative) {
  value_ = value;
  for (Partial& partial : partials_) partial.derivative *= derivative;
}

Dual Dual::MergePartials(double value, const Dual& a, double partial_a, const Dual& b,
                         double partial_b) {
  Dual result = a.ApplyChainRule(value, partial_a);
  result.AddDerivatives(b, partial_b);
  return result;
}

void Dual::AddDerivatives(const Dual& other, double factor) {
  size_t insert_index = 0;
  for (const auto& [variable_index, derivative] : other.partials_) {
    while (insert_index < partials_.size() &&
           partials_[insert_index].variable_index < variable_index)
      ++insert_index;
    if (insert_index < partials_.size() &&
        partials_[insert_index].variable_index == variable_index) {
      partials_[insert_index].derivative += factor * derivative;
    } else {
      partials_.insert(partials_.begin() + static_cast<int>(insert_index),
                       {variable_index, factor * derivative});
    }
  }
}

double Dual::ExtractDerivative(int variable_index) {
  const double derivative = GetDerivative(variable_index);
  std::erase_if(partials_,
                [&](const Partial& partial) { return partial.variable_index == variable_index; });
  return derivative;
}

Dual& Dual::operator+=(const Dual& other) {
  value_ += other.value_;
  AddDerivatives(other, 1);
  return *this;
}

Dual operator-(const Dual& x) { return x.ApplyChainRule(-x.GetValue(), -1); }

Dual Exp(const Dual& x) {
  const double value = std::exp(x.GetValue());
  return x.ApplyChainRule(value, value);
}

Dual Log(const Dual& x) { return x.ApplyChainRule(std::log(x.GetValue()), 1 / x.GetValue()); }

Dual Abs(const Dual& x) { return x.GetValue() < 0 ? -x : x; }

Dual Sqrt(const Dual& x) {
  const double root = std::sqrt(x.GetValue());
  return x.ApplyChainRule(root, root == 0 ? 0 : 0.5 / root);
}

Dual Power(const Dual& base, const Dual& exponent) {
  const double x = base.GetValue();
  const double p = exponent.GetValue();
  const double value = std::pow(x, p);
  if (x == 0) return base.ApplyChainRule(value, p == 1 ? 1 : 0);
  return Dual::ApplyBinaryChainRule(value, base, p * value / x, exponent,
                                    exponent.HasDerivatives() ? value * std::log(x) : 0);
}

}  // namespace visfit
