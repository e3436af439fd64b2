#pragma once

#include <string>

#include "visfit/reports/report_format.h"
#include "visfit/studies/catalog.h"

namespace visfit {

// Returns the name and description of every model, objective, optimizer, exploration, figure,
// report format and built-in data set.
std::string FormatCatalogListing(const Catalog& catalog, const Registry<ReportFormat>& formats);

// Returns the description of the catalog entry `name`, with its options and parameters. Throws
// `InputError` if `name` is unknown.
std::string FormatCatalogEntry(const std::string& name, const Catalog& catalog,
                               const Registry<ReportFormat>& formats);

}  // namespace visfit
