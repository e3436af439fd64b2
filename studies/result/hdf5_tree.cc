#include "studies/result/hdf5_tree.h"

#include <hdf5.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <exception>
#include <vector>

#include "visfit/core/input_error.h"

namespace visfit {
namespace {

using Json = nlohmann::json;

constexpr int kMaxNestingDepth = 16;
constexpr hssize_t kMaxElementCount = hssize_t{1} << 27;

// A failed HDF5 call. EncodeHdf5() and DecodeHdf5() each convert it to their own message.
struct Hdf5Error : std::exception {};

// Returns `status`, or throws Hdf5Error if it is negative, which is how HDF5 reports a failure.
template <typename Status>
Status CheckStatus(Status status) {
  if (status < 0) throw Hdf5Error();
  return status;
}

// Owns any HDF5 identifier.
class Hdf5Handle {
 public:
  explicit Hdf5Handle(hid_t id) : id_(CheckStatus(id)) {}
  Hdf5Handle(const Hdf5Handle&) = delete;
  Hdf5Handle& operator=(const Hdf5Handle&) = delete;
  ~Hdf5Handle() { H5Idec_ref(id_); }

  operator hid_t() const { return id_; }  // NOLINT(google-explicit-constructor)

 private:
  hid_t id_;
};

// Keeps HDF5 from printing its error stack, and restores the previous handler afterwards.
class ScopedErrorSuppression {
 public:
  ScopedErrorSuppression() {
    H5Eget_auto2(H5E_DEFAULT, &saved_handler_, &saved_data_);
    H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  }
  ScopedErrorSuppression(const ScopedErrorSuppression&) = delete;
  ScopedErrorSuppression& operator=(const ScopedErrorSuppression&) = delete;
  ~ScopedErrorSuppression() { H5Eset_auto2(H5E_DEFAULT, saved_handler_, saved_data_); }

 private:
  H5E_auto2_t saved_handler_ = nullptr;
  void* saved_data_ = nullptr;
};

hid_t MakeStringType() {
  const hid_t type = H5Tcopy(H5T_C_S1);
  H5Tset_size(type, H5T_VARIABLE);
  H5Tset_cset(type, H5T_CSET_UTF8);
  return type;
}

// Files are created and read in memory, so that only WriteFileAtomically() writes to the disk.
hid_t MakeInMemoryFileAccess() {
  const hid_t access = H5Pcreate(H5P_FILE_ACCESS);
  H5Pset_fapl_core(access, /*increment=*/1 << 20, /*backing_store=*/false);
  return access;
}

// A name that no file on disk can have.
constexpr auto kInMemoryFileName = "/dev/null/visfit";

// Calls write_values(type, data) with a contiguous copy of `values`, which must all have the same
// type.
template <typename WriteFunction>
void WithPackedValues(const Json& values, const WriteFunction& write_values) {
  if (values[0].is_string()) {
    std::vector<const char*> strings;
    for (const Json& value : values) strings.push_back(value.get_ref<const std::string&>().c_str());
    write_values(Hdf5Handle(MakeStringType()), static_cast<const void*>(strings.data()));
  } else if (values[0].is_number_integer()) {
    write_values(H5T_NATIVE_INT64, values.get<std::vector<int64_t>>().data());
  } else {
    write_values(H5T_NATIVE_DOUBLE, values.get<std::vector<double>>().data());
  }
}

// Converts a group with layout = "list" or "table" to a JSON list. Returns any other group
// unchanged.
Json RestoreListLayout(Json group) {
  const std::string layout = group.value("layout", "");
  if (layout.empty()) return group;
  group.erase("layout");
  Json list = Json::array();
  for (size_t i = 0; layout == "list" && i < group.size(); ++i)
    list.push_back(std::move(group.at(std::to_string(i))));
  for (auto column = group.begin(); layout == "table" && column != group.end(); ++column) {
    for (size_t row = 0; row < column->size(); ++row)
      list[row][column.key()] = std::move((*column)[row]);
  }
  return list;
}

void WriteValue(hid_t group, const std::string& name, const Json& value);

// Writes a list that is empty or contains objects or lists.
void WriteList(hid_t group, const Json& list) {
  const auto is_primitive = [](const Json& value) { return value.is_primitive(); };
  const bool is_table = !list.empty() && std::all_of(list[0].begin(), list[0].end(), is_primitive);
  WriteValue(group, "layout", is_table ? "table" : "list");
  Json columns = Json::object();
  for (size_t i = 0; i < list.size(); ++i) {
    if (!is_table) WriteValue(group, std::to_string(i), list[i]);
    for (auto cell = list[i].begin(); is_table && cell != list[i].end(); ++cell)
      columns[cell.key()].push_back(*cell);
  }
  for (const auto& column : columns.items()) WriteValue(group, column.key(), column.value());
}

void WriteGroup(hid_t group, const Json& object) {
  for (const auto& item : object.items()) WriteValue(group, item.key(), item.value());
}

void WriteValue(hid_t group, const std::string& name, const Json& value) {
  if (value.is_primitive()) {
    WithPackedValues(Json::array({value}), [&](hid_t type, const void* data) {
      const Hdf5Handle dataspace(H5Screate(H5S_SCALAR));
      CheckStatus(H5Awrite(
          Hdf5Handle(H5Acreate2(group, name.c_str(), type, dataspace, H5P_DEFAULT, H5P_DEFAULT)),
          type, data));
    });
  } else if (value.is_array() && !value.empty() && value[0].is_primitive()) {
    WithPackedValues(value, [&](hid_t type, const void* data) {
      const hsize_t length = value.size();
      const Hdf5Handle dataspace(H5Screate_simple(1, &length, nullptr));
      const Hdf5Handle dataset(
          H5Dcreate2(group, name.c_str(), type, dataspace, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
      CheckStatus(H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, data));
    });
  } else {
    const Hdf5Handle child(H5Gcreate2(group, name.c_str(), H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
    value.is_array() ? WriteList(child, value) : WriteGroup(child, value);
  }
}

// Returns the values that read_values(type, data) writes to `data`.
template <typename ReadFunction>
Json ReadValues(hid_t stored_type, hid_t dataspace, const ReadFunction& read_values) {
  const hssize_t element_count = CheckStatus(H5Sget_simple_extent_npoints(dataspace));
  // Throws Hdf5Error if `element_count` exceeds the limit.
  CheckStatus(kMaxElementCount - element_count);
  const auto read_as = [&]<typename T>(hid_t type, T /*zero*/) {
    std::vector<T> values(element_count);
    CheckStatus(read_values(type, static_cast<void*>(values.data())));
    return values;
  };
  if (H5Tget_class(stored_type) == H5T_INTEGER) return read_as(H5T_NATIVE_INT64, int64_t{});
  if (H5Tget_class(stored_type) != H5T_STRING) return read_as(H5T_NATIVE_DOUBLE, 0.0);
  Json strings = Json::array();
  for (char* const text : read_as(Hdf5Handle(MakeStringType()), static_cast<char*>(nullptr))) {
    strings.push_back(text == nullptr ? "" : text);
    H5free_memory(text);
  }
  return strings;
}

constexpr auto kCollectName = [](hid_t, const char* name, const auto*, void* names) {
  static_cast<std::vector<std::string>*>(names)->emplace_back(name);
  return herr_t{0};
};

Json ReadAttributes(hid_t group) {
  std::vector<std::string> names;
  CheckStatus(H5Aiterate2(group, H5_INDEX_NAME, H5_ITER_INC, nullptr, kCollectName, &names));
  Json object = Json::object();
  for (const std::string& name : names) {
    const Hdf5Handle attribute(H5Aopen(group, name.c_str(), H5P_DEFAULT));
    object[name] =
        ReadValues(Hdf5Handle(H5Aget_type(attribute)), Hdf5Handle(H5Aget_space(attribute)),
                   [&](hid_t type, void* data) { return H5Aread(attribute, type, data); })
            .at(0);
  }
  return object;
}

Json ReadGroup(hid_t group, int depth, const Hdf5ReadOptions& options) {
  // Throws Hdf5Error if `depth` exceeds the limit.
  CheckStatus(kMaxNestingDepth - depth);
  Json object = ReadAttributes(group);
  std::vector<std::string> member_names;
  CheckStatus(H5Literate(group, H5_INDEX_NAME, H5_ITER_INC, nullptr, kCollectName, &member_names));
  for (const std::string& name : member_names) {
    if (std::ranges::contains(options.skipped_list_names, name)) {
      object[name] = Json::array();
      continue;
    }
    const Hdf5Handle member(H5Oopen(group, name.c_str(), H5P_DEFAULT));
    const auto read_values = [&](hid_t type, void* data) {
      return H5Dread(member, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, data);
    };
    if (H5Iget_type(member) != H5I_GROUP) {
      object[name] = ReadValues(Hdf5Handle(H5Dget_type(member)), Hdf5Handle(H5Dget_space(member)),
                                read_values);
      continue;
    }
    Json child = ReadGroup(member, depth + 1, options);
    const bool stays_columnar =
        name == options.columnar_table_name && child.value("layout", "") == "table";
    object[name] = stays_columnar ? std::move(child) : RestoreListLayout(std::move(child));
  }
  return object;
}

// The file stays open until the returned group is closed.
hid_t OpenRootGroup(std::string& bytes) {
  const Hdf5Handle access(MakeInMemoryFileAccess());
  CheckStatus(H5Pset_file_image(access, bytes.data(), bytes.size()));
  return H5Gopen2(Hdf5Handle(H5Fopen(kInMemoryFileName, H5F_ACC_RDONLY, access)), "/", H5P_DEFAULT);
}

}  // namespace

std::string EncodeHdf5(const Json& tree) try {
  const ScopedErrorSuppression error_suppression;
  const Hdf5Handle file(H5Fcreate(kInMemoryFileName, H5F_ACC_TRUNC, H5P_DEFAULT,
                                  Hdf5Handle(MakeInMemoryFileAccess())));
  WriteGroup(file, tree);
  CheckStatus(H5Fflush(file, H5F_SCOPE_GLOBAL));
  std::string bytes(CheckStatus(H5Fget_file_image(file, nullptr, 0)), '\0');
  CheckStatus(H5Fget_file_image(file, bytes.data(), bytes.size()));
  return bytes;
} catch (const Hdf5Error&) {
  throw InputError("cannot encode the result: the HDF5 library reported a write failure");
}

Json DecodeHdf5(std::string bytes, const Hdf5ReadOptions& options) try {
  const ScopedErrorSuppression error_suppression;
  return ReadGroup(Hdf5Handle(OpenRootGroup(bytes)), 0, options);
} catch (const Hdf5Error&) {
  throw InputError("not an HDF5 file, or a corrupt one");
}

}  // namespace visfit
