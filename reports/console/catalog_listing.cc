#include "reports/console/catalog_listing.h"

#include <ranges>

#include "core/base/text.h"
#include "datasets/psychophysics/modelfest_data.h"
#include "reports/document/formatting.h"
#include "visfit/core/format.h"

namespace visfit {
namespace {

struct CatalogSection {
  std::string title;
  TextTable entries;  // Each row holds a name and a description.
};

template <typename Factories>
CatalogSection MakeSection(std::string title, const Factories& factories) {
  CatalogSection section{std::move(title)};
  for (const auto& factory : factories)
    section.entries.push_back({factory.name, factory.description});
  return section;
}

std::vector<CatalogSection> MakeCatalogSections(const Catalog& catalog,
                                                const Registry<ReportFormat>& formats) {
  CatalogSection optimizers = MakeSection("Optimizers", catalog.optimizers.GetEntries());
  optimizers.entries.insert(
      optimizers.entries.begin(),
      {"auto", "the default: selects an optimizer from the properties of the problem"});
  return {MakeSection("Models", catalog.models.GetEntries()),
          MakeSection("Objectives", catalog.objectives.GetEntries()),
          optimizers,
          MakeSection("Explorations", catalog.explorations.GetEntries()),
          MakeSection("Figures", catalog.figures.GetEntries()),
          MakeSection("Report formats", formats.GetEntries()),
          MakeSection("Built-in data", ListBuiltinData())};
}

std::string FormatOptionTable(const ConfigTable& config) {
  if (config.GetSettings().empty()) return "";
  TextTable table = {{"option", "default", "description"}};
  for (const auto& [key, value, description] : config.GetSettings()) {
    if (!description.empty()) table.push_back({key, value, description});
  }
  return '\n' + FormatAlignedTable(table);
}

std::string FormatCapabilities(std::span<const CapabilityId> capabilities,
                               std::string_view separator) {
  return JoinStrings(capabilities | std::views::transform(&CapabilityId::description) |
                         std::ranges::to<std::vector<std::string>>(),
                     separator);
}

std::string FormatModelDescription(const ModelFactory& factory) {
  ConfigTable config;
  ParameterSet parameters;
  factory.make_model(config, parameters);
  TextTable table = {{"parameter", "kind", "start", "bounds", "unit", "description"}};
  for (const ParameterDeclaration& declaration : parameters.GetDeclarations()) {
    table.push_back(
        {declaration.name, std::string(GetEnumName(declaration.kind)),
         StrFormat("{:g}{}", declaration.initial_value, declaration.is_fixed ? " (fixed)" : ""),
         FormatBounds(declaration.min, declaration.max), declaration.unit,
         declaration.description});
  }
  return StrFormat("Provides: {}.\n{}{}", FormatCapabilities(factory.capabilities, ", "),
                   FormatOptionTable(config),
                   table.size() > 1 ? '\n' + FormatAlignedTable(table) : "");
}

std::string FormatObjectiveDescription(const ObjectiveFactory& factory) {
  ConfigTable config;
  const ObjectiveLoader loader = factory.make_loader(config);
  const auto statistic_names = loader.statistics | std::views::transform(&StatisticInfo::name) |
                               std::ranges::to<std::vector>();
  return StrFormat("Requires: {}.\nStatistics: {}.\n{}",
                   FormatCapabilities(factory.capabilities, ", or "), JoinStrings(statistic_names),
                   FormatOptionTable(config));
}

}  // namespace

std::string FormatCatalogListing(const Catalog& catalog, const Registry<ReportFormat>& formats) {
  std::vector<std::string> formatted_sections;
  for (const auto& [title, entries] : MakeCatalogSections(catalog, formats))
    formatted_sections.push_back(title + '\n' + FormatAlignedTable(entries));
  return JoinStrings(formatted_sections, "\n");
}

std::string FormatCatalogEntry(const std::string& name, const Catalog& catalog,
                               const Registry<ReportFormat>& formats) {
  std::vector<std::string> names;
  for (const CatalogSection& section : MakeCatalogSections(catalog, formats)) {
    for (const std::vector<std::string>& entry : section.entries) {
      names.push_back(entry[0]);
      if (entry[0] != ToLowercase(name) && entry[0] != "builtin:" + ToLowercase(name)) continue;
      std::string text = StrFormat("{}: {}\n", entry[0], entry[1]);
      if (const ModelFactory* const model = catalog.models.FindEntry(name))
        text += FormatModelDescription(*model);
      if (const ObjectiveFactory* const objective = catalog.objectives.FindEntry(name))
        text += FormatObjectiveDescription(*objective);
      if (const ExplorationFactory* const exploration = catalog.explorations.FindEntry(name)) {
        ConfigTable config;
        exploration->make_exploration(config);
        text += FormatOptionTable(config);
      }
      return text;
    }
  }
  throw InputError("unknown name '{}'; {}", name, FormatSuggestion(name, names));
}

}  // namespace visfit
