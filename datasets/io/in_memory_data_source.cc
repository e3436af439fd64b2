#include "datasets/io/in_memory_data_source.h"

#include <algorithm>
#include <mutex>

#include "visfit/core/files.h"
#include "visfit/core/input_error.h"

namespace visfit {
namespace {

// A process-wide, thread-safe map from virtual paths to items.
template <typename Item>
class InMemoryStore {
 public:
  static InMemoryStore& GetInstance() {
    static InMemoryStore store;
    return store;
  }

  // Stores `item` and returns its path: `requested_path`, with a numeric suffix if that is in use.
  std::string AddItem(const std::string& requested_path, Item item) {
    const std::scoped_lock lock(mutex_);
    std::string path = requested_path;
    for (int suffix = 2; items_.contains(path); ++suffix)
      path = StrFormat("{}{}", requested_path, suffix);
    items_[path] = std::make_shared<const Item>(std::move(item));
    return path;
  }

  std::shared_ptr<const Item> FindItem(const std::string& path) {
    const std::scoped_lock lock(mutex_);
    const auto entry = items_.find(path);
    return entry == items_.end() ? nullptr : entry->second;
  }

  void RemoveItem(const std::string& path) {
    const std::scoped_lock lock(mutex_);
    items_.erase(path);
  }

 private:
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<const Item>> items_;
};

}  // namespace

InMemoryDataSource::~InMemoryDataSource() {
  for (const auto& [name, path] : table_aliases_)
    InMemoryStore<InMemoryTable>::GetInstance().RemoveItem(path);
  for (const auto& [crc32, path] : image_paths_)
    InMemoryStore<ImageFile>::GetInstance().RemoveItem(path);
}

std::string InMemoryDataSource::AddTable(const std::string& name,
                                         std::vector<Table::Column> columns) {
  if (columns.empty()) throw InputError("the table '{}' has no columns", name);
  std::string contents;
  for (const Table::Column& column : columns) {
    if (column.cells.size() != columns[0].cells.size())
      throw InputError(
          "the columns of table '{}' differ in length: '{}' has {} rows and '{}' has {}", name,
          columns[0].name, columns[0].cells.size(), column.name, column.cells.size());
    contents.append(column.name).push_back('\n');
    for (const std::string& cell : column.cells) contents.append(cell).push_back('\0');
  }
  const std::string path = std::filesystem::path(name).filename().string() + ".frame";
  return table_aliases_[name] = InMemoryStore<InMemoryTable>::GetInstance().AddItem(
             path, {std::move(columns), ComputeCrc32(contents)});
}

std::string InMemoryDataSource::AddImage(const std::string& name, EncodedImage pixels) {
  ImageFile image = WithErrorContext(name, [&] { return MakeImageFile(std::move(pixels)); });
  for (auto [candidate, end] = image_paths_.equal_range(image.crc32); candidate != end;
       ++candidate) {
    const EncodedImage& stored_pixels = FindInMemoryImage(candidate->second)->pixels;
    if (stored_pixels.size == image.pixels.size &&
        stored_pixels.white_code == image.pixels.white_code &&
        stored_pixels.GetBytes() == image.pixels.GetBytes())
      return candidate->second;
  }
  const uint32_t crc32 = image.crc32;
  return image_paths_
      .emplace(crc32,
               InMemoryStore<ImageFile>::GetInstance().AddItem(name + ".array", std::move(image)))
      ->second;
}

std::shared_ptr<const InMemoryTable> FindInMemoryTable(const std::filesystem::path& path) {
  return InMemoryStore<InMemoryTable>::GetInstance().FindItem(path);
}

std::shared_ptr<const ImageFile> FindInMemoryImage(const std::filesystem::path& path) {
  return InMemoryStore<ImageFile>::GetInstance().FindItem(path);
}

}  // namespace visfit
