// Converts a FittedModel to and from JSON.
#include <utility>

#include "objectives/base/viewing_config.h"
#include "studies/result/result_fields.h"

namespace visfit {

enum class OptionType { kBoolean, kNumber, kString, kList, kTable };

template <>
constexpr std::array kEnumNames<OptionType> = {"boolean", "number", "string", "list", "table"};

// One node of the tree of options. The items of a list or table follow it at the next depth.
struct OptionRow {
  int depth = 0;
  std::string key;
  OptionType type = OptionType::kString;
  double number = kNaN;
  std::string text;
};

namespace {

using Json = nlohmann::json;

constexpr auto kOptionsLocation = "the stored model";
constexpr int kMaxOptionDepth = 16;

void FlattenOptions(std::span<const ConfigTable::Entry> entries, int depth,
                    std::vector<OptionRow>& rows) {
  for (const auto& [key, source_location, value] : entries) {
    if (const auto* const boolean = std::get_if<bool>(&value)) {
      rows.push_back({depth, key, OptionType::kBoolean, *boolean ? 1.0 : 0.0});
    } else if (const auto* const number = std::get_if<double>(&value)) {
      rows.push_back({depth, key, OptionType::kNumber, *number});
    } else if (const auto* const text = std::get_if<std::string>(&value)) {
      rows.push_back({depth, key, OptionType::kString, kNaN, *text});
    } else if (const auto* const table = std::get_if<ConfigTable>(&value)) {
      rows.push_back({depth, key, OptionType::kTable});
      FlattenOptions(table->GetEntries(), depth + 1, rows);
    } else {
      rows.push_back({depth, key, OptionType::kList});
      FlattenOptions(std::get<std::vector<ConfigTable::Entry>>(value), depth + 1, rows);
    }
  }
}

// Consumes the leading `rows` that are at `depth` or deeper.
std::vector<ConfigTable::Entry> UnflattenOptions(std::span<const OptionRow>& rows, int depth) {
  std::vector<ConfigTable::Entry> entries;
  while (!rows.empty() && (rows.front().depth >= depth || depth == 0)) {
    const OptionRow& row = rows.front();
    rows = rows.subspan(1);
    if (row.depth != depth || depth > kMaxOptionDepth)
      throw InputError("the option '{}' has the invalid depth {}", row.key, row.depth);
    ConfigTable::Value& value = entries.emplace_back(row.key, kOptionsLocation).value;
    switch (row.type) {
      case OptionType::kBoolean:
        value = row.number != 0;
        break;
      case OptionType::kNumber:
        value = row.number;
        break;
      case OptionType::kString:
        value = row.text;
        break;
      case OptionType::kList:
        value = UnflattenOptions(rows, depth + 1);
        break;
      case OptionType::kTable:
        value = ConfigTable(kOptionsLocation, UnflattenOptions(rows, depth + 1));
        break;
    }
  }
  return entries;
}

}  // namespace

void to_json(Json& name, ViewingConditions::TransferFunction transfer_function) {
  name = kDisplayNames.at(std::to_underlying(transfer_function));
}

void from_json(const Json& name, ViewingConditions::TransferFunction& transfer_function) {
  const auto name_position = std::ranges::find(kDisplayNames, name.get<std::string>());
  if (name_position == kDisplayNames.end())
    throw InputError("unknown display '{}'", name.get<std::string>());
  transfer_function =
      static_cast<ViewingConditions::TransferFunction>(name_position - kDisplayNames.begin());
}

template <>
constexpr std::tuple kStoredFields<OptionRow> = {
    StoredField{"depth", &OptionRow::depth}, StoredField{"key", &OptionRow::key},
    StoredField{"type", &OptionRow::type},   StoredField{"number", &OptionRow::number},
    StoredField{"text", &OptionRow::text},
};

template <>
constexpr std::tuple kStoredFields<FittedValue> = {
    StoredField{"name", &FittedValue::name},
    StoredField{"value", &FittedValue::value},
    StoredField{"choice", &FittedValue::choice_name},
};

template <>
constexpr std::tuple kStoredFields<ViewingConditions> = {
    StoredField{"pixels_per_degree", &ViewingConditions::pixels_per_degree},
    StoredField{"display", &ViewingConditions::transfer_function},
    StoredField{"gamma", &ViewingConditions::gamma},
    StoredField{"white_luminance", &ViewingConditions::white_luminance},
    StoredField{"black_luminance", &ViewingConditions::black_luminance},
    StoredField{"peak_luminance", &ViewingConditions::peak_luminance},
};

template <>
constexpr std::tuple kStoredFields<ScoreMapping> = {
    StoredField{"quantity", &ScoreMapping::quantity},
    StoredField{"offset", &ScoreMapping::offset},
    StoredField{"slope", &ScoreMapping::slope},
    StoredField{"power", &ScoreMapping::power},
    StoredField{"largest_distance", &ScoreMapping::max_distance},
    StoredField{"viewing", &ScoreMapping::viewing_conditions},
};

// The score mapping is a list of at most one item, so that the key is present in every result.
void to_json(Json& object, const FittedModel& model) {
  std::vector<OptionRow> option_rows;
  FlattenOptions(model.options.GetEntries(), 0, option_rows);
  object = {{"name", model.name},
            {"label", model.label},
            {"options", option_rows},
            {"values", model.values},
            {"scores", model.score_mapping ? Json::array({*model.score_mapping}) : Json::array()}};
}

void from_json(const Json& object, FittedModel& model) {
  std::vector<OptionRow> option_rows;
  std::vector<ScoreMapping> score_mappings;
  ReadRequiredValue(object, "name", model.name);
  ReadRequiredValue(object, "label", model.label);
  ReadRequiredValue(object, "options", option_rows);
  ReadRequiredValue(object, "values", model.values);
  ReadRequiredValue(object, "scores", score_mappings);
  std::span<const OptionRow> remaining_rows = option_rows;
  model.options = ConfigTable(kOptionsLocation, UnflattenOptions(remaining_rows, 0));
  if (!score_mappings.empty()) model.score_mapping = score_mappings.front();
}

}  // namespace visfit
