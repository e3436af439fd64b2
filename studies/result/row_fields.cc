// Converts rows to and from a table of columns.
#include "studies/result/result_fields.h"

namespace visfit {
namespace {

constexpr std::tuple kRowColumns = {
    StoredField{"name", &Prediction::name},
    StoredField{"observed", &Prediction::observed},
    StoredField{"predicted", &Prediction::predicted},
    StoredField{"error", &Prediction::standard_error},
    StoredField{"distance", &Prediction::distance},
    StoredField{"trials", &Prediction::trial_count},
};

}  // namespace

void to_json(nlohmann::json& table, const std::vector<Prediction>& rows) {
  table = rows.empty() ? nlohmann::json::array() : nlohmann::json{{"layout", "table"}};
  if (rows.empty()) return;
  const auto write_column = [&](const auto& field) {
    nlohmann::json::array_t column(rows.size());
    std::ranges::transform(rows, column.begin(), field.member);
    table[field.key] = std::move(column);
  };
  std::apply([&](const auto&... field) { (write_column(field), ...); }, kRowColumns);
}

void from_json(const nlohmann::json& table, std::vector<Prediction>& rows) {
  rows.clear();
  if (table.is_array() && table.empty()) return;
  if (GetRequiredValue(table, "layout") != "table")
    throw InputError("the rows have layout = {}, expected \"table\"", table.at("layout").dump());
  rows.resize(GetRequiredValue(table, "name").size());
  const auto read_column = [&](const auto& field) {
    const nlohmann::json& column = GetRequiredValue(table, field.key);
    if (column.size() != rows.size())
      throw InputError("the column '{}' has {} values, expected {}", field.key, column.size(),
                       rows.size());
    for (size_t index = 0; index < rows.size(); ++index)
      column.at(index).get_to(rows[index].*field.member);
  };
  std::apply([&](const auto&... field) { (read_column(field), ...); }, kRowColumns);
}

}  // namespace visfit
