#include "python/binding/python_model.h"

#include <pybind11/stl.h>

#include <list>

#include "models/external/external_model.h"
#include "python/binding/python_arguments.h"
#include "python/binding/samples.h"

namespace visfit {
namespace {

namespace py = pybind11;

// The IDs of the threads that are executing a Python model. Guarded by the GIL.
std::list<unsigned long> active_thread_ids;

// Converts `inputs` to a dict. Arrays are not copied: numeric vectors become views that keep
// `owner` alive, and images share ownership of their samples.
py::dict ToPythonDict(const NamedInputs& inputs, const std::shared_ptr<const NamedInputs>& owner) {
  const auto convert_value = [&]<typename Value>(const Value& value) {
    if constexpr (std::is_same_v<Value, ImageSamples>) {
      return py::cast(SharedArray(value.data, value.shape));
    } else if constexpr (std::is_same_v<Value, std::vector<double>>) {
      return py::cast(
          SharedArray(std::shared_ptr<const double>(owner, value.data()), {value.size()}));
    } else {
      return py::cast(value);
    }
  };
  py::dict dict;
  for (const auto& [name, input] : inputs) dict[py::str(name)] = std::visit(convert_value, input);
  return dict;
}

// Copies `buffer`, which must be a contiguous array of doubles.
std::vector<double> ToDoubleVector(py::handle buffer) {
  const py::buffer_info array = py::reinterpret_borrow<py::buffer>(buffer).request();
  const auto* const data = static_cast<const double*>(array.ptr);
  return {data, data + array.size};
}

class PythonFunction final : public ExternalFunction {
 public:
  PythonFunction(py::handle model, std::vector<FileChecksum> checksums)
      : model_(model), checksums_(std::move(checksums)) {}

  std::vector<FileChecksum> ComputeFileChecksums() const override { return checksums_; }

  EvaluationResponse Evaluate(const EvaluationRequest& request) override {
    const py::gil_scoped_acquire gil;
    struct ActiveCallGuard {
      decltype(active_thread_ids)::iterator thread_iterator =
          active_thread_ids.insert(active_thread_ids.end(), PyThread_get_thread_ident());
      ~ActiveCallGuard() { active_thread_ids.erase(thread_iterator); }
    } const call_guard;
    const py::tuple python_result = model_.attr("_evaluate_request")(
        ToPythonDict(*request.data, request.data),
        ToPythonDict(request.parameters, /*owner=*/nullptr), request.requests_derivatives);
    EvaluationResponse response{ToDoubleVector(python_result[0])};
    for (const auto& [name, derivatives] : python_result[1].cast<py::dict>())
      response.derivatives[name.cast<std::string>()] = ToDoubleVector(derivatives);
    return response;
  }

 private:
  py::handle model_;
  std::vector<FileChecksum> checksums_;
};

}  // namespace

ModelFactory MakePythonModelFactory(py::handle model) {
  const auto get_string_attribute = [&](const char* attribute) {
    return model.attr(attribute).cast<std::string>();
  };
  const std::string name = get_string_attribute("name");
  std::vector<FileChecksum> checksums = {
      {"the Python model " + name, ComputeCrc32(get_string_attribute("_code"))}};
  if (const std::string state = get_string_attribute("_state"); !state.empty())
    checksums.push_back({"the state of the Python model " + name, ComputeCrc32(state)});
  const auto make_model =
      [model, name, inputs = model.attr("inputs").cast<std::vector<std::string>>(),
       declared_parameters =
           ReadParameterOverrides(ToConfigTable(model.attr("_parameter_table"), name)),
       checksums](ConfigTable& config, ParameterSet& parameters) {
        return std::make_unique<ExternalModel>(
            ExternalModel::Definition{name, std::make_unique<PythonFunction>(model, checksums),
                                      inputs, declared_parameters},
            config, parameters);
      };
  return {name, "a Python function", ExternalModel::GetCapabilityIds(), make_model};
}

void InterruptPythonModels() {
  for (const auto thread_id : active_thread_ids)
    PyThreadState_SetAsyncExc(thread_id, PyExc_KeyboardInterrupt);
}

}  // namespace visfit
