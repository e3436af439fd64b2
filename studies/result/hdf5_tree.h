// Stores a JSON tree as HDF5 that h5py and MATLAB can read directly:
//
// - An object is a group.
// - A number or string is an attribute of its group.
// - A list of numbers or strings is a dataset.
// - A list of flat objects is a group with layout = "table" and one dataset per column.
// - Any other list is a group with layout = "list" and the subgroups 0, 1, ...
#pragma once

#include <nlohmann/json_fwd.hpp>

#include <string>
#include <vector>

namespace visfit {

// Returns the bytes of an HDF5 file that stores `tree`.
std::string EncodeHdf5(const nlohmann::json& tree);

struct Hdf5ReadOptions {
  // Tables with this name are read as an object of columns, not as a list of rows.
  std::string columnar_table_name;
  // Groups and datasets with these names are read as empty lists.
  std::vector<std::string> skipped_list_names;
};

// Returns the tree stored in `bytes`. Throws InputError if they are not a valid HDF5 file.
nlohmann::json DecodeHdf5(std::string bytes, const Hdf5ReadOptions& options = {});

}  // namespace visfit
