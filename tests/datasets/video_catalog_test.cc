#include "datasets/motion/video_catalog.h"

#include <string>
#include <vector>

#include "tests/support/helpers.h"

namespace visfit {
namespace {

// Returns a catalog with one user-defined bar video per element of `names`.
VideoCatalog MakeCatalog(const std::vector<std::string>& names) {
  std::vector<ConfigTable::Entry> videos;
  videos.reserve(names.size());
  for (const std::string& name : names)
    videos.push_back(
        {"movie", "", ConfigTable("", {{"name", "", name}, {"family", "", std::string("dbars")}})});
  ConfigTable config("", {{"movie", "", videos}});
  return VideoCatalog(config);
}

TEST(VideoCatalog, ReplacesBuiltinVideoCaseInsensitively) {
  const VideoCatalog catalog = MakeCatalog({"Pole1"});
  EXPECT_EQ(catalog.GetNames().size(), MakeCatalog({}).GetNames().size());
  for (const auto* name : {"Pole1", "pole1"})
    EXPECT_EQ(catalog.LoadStimulus(name, DataSearchPath({})).family, MotionFamily::kBar);
}

TEST(VideoCatalog, RejectsNamesThatDifferOnlyInCase) {
  EXPECT_INPUT_ERROR(MakeCatalog({"custom", "Custom"}), "two movies have the name 'Custom'");
}

}  // namespace
}  // namespace visfit
