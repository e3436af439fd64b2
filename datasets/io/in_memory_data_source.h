// Tables and images that a caller supplies in memory. Each gets a virtual path, which the file
// readers resolve during the lifetime of its `InMemoryDataSource`.
#pragma once

#include <filesystem>
#include <map>
#include <memory>

#include "datasets/image_io/image_file.h"
#include "visfit/datasets/data_search_path.h"
#include "visfit/datasets/table.h"

namespace visfit {

struct InMemoryTable {
  std::vector<Table::Column> columns;
  uint32_t crc32 = 0;
};

class InMemoryDataSource {
 public:
  InMemoryDataSource() = default;
  InMemoryDataSource(const InMemoryDataSource&) = delete;
  InMemoryDataSource& operator=(const InMemoryDataSource&) = delete;
  ~InMemoryDataSource();

  // Registers a table for a study whose `data` key is `name`, and returns its virtual path. Paths
  // in its cells are relative to the working directory.
  std::string AddTable(const std::string& name, std::vector<Table::Column> columns);
  // Registers an image, and returns its virtual path for use in a table cell. Equal images get the
  // same path, so several copies of a reference image count as one reference. Throws InputError.
  std::string AddImage(const std::string& name, EncodedImage pixels);

  const DataAliases& GetTableAliases() const { return table_aliases_; }

 private:
  DataAliases table_aliases_;
  std::multimap<uint32_t, std::string> image_paths_;  // Keyed by checksum.
};

// Each returns null unless `path` is a registered virtual path.
std::shared_ptr<const InMemoryTable> FindInMemoryTable(const std::filesystem::path& path);
std::shared_ptr<const ImageFile> FindInMemoryImage(const std::filesystem::path& path);

}  // namespace visfit
