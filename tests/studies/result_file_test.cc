#include "visfit/studies/study_result.h"

#include <nlohmann/json.hpp>

#include "core/io/output_file.h"
#include "studies/result/hdf5_tree.h"
#include "tests/studies/reason_helpers.h"
#include "tests/support/helpers.h"
#include "tests/support/study_helpers.h"
#include "visfit/core/files.h"
#include "visfit/reports/report_format.h"

namespace visfit {
namespace {

TEST(ResultFile, RoundTripPreservesAllReports) {
  const TemporaryDirectory directory;
  const StudyResult result =
      RunFit("title = 'σ'\n" + MakeModelToml("ssim") + MakeModelToml("psnr") +
             MakeOpinionScoresToml(directory.WriteQualityDataset(5, 3), "accept = 'pearson > 2'"));
  WriteFileAtomically(directory / "r.h5", EncodeResult(result));
  const StudyResult loaded_result = ReadResult(directory / "r.h5");
  const Registry<ReportFormat> formats = MakeBuiltinReportFormats();
  for (const ReportFormat& format : formats.GetEntries())
    EXPECT_TRUE(format.format_result(loaded_result) == format.format_result(result)) << format.name;
  ASSERT_EQ(loaded_result.file_checksums.size(), 21);
  EXPECT_EQ(loaded_result.file_checksums[1].crc32, ComputeCrc32(directory.ReadContents("r0.png")));
}

// A refuted fit with a tied parameter, and the JSON tree of its result file.
class StoredFitTest : public testing::Test {
 protected:
  StudyResult ReadTree() const {
    return ReadResult(directory_.WriteFile("r.h5", EncodeHdf5(tree_)));
  }

  TemporaryDirectory directory_;
  StudyResult result_ =
      RunFit(MakeFormulaToml("a + b * x", "a = {}\nb.tie = '2 * a'") +
             MakeCurveToml(directory_.WriteFile("t.csv", "x,y\n1,3\n2,9\n3,4\n"), "error = '0.1'"));
  nlohmann::json tree_ = DecodeHdf5(EncodeResult(result_), {"rows"});
  nlohmann::json& stored_fit_ = tree_["fits"][0];
};

TEST_F(StoredFitTest, StoresEnumeratorsByName) {
  EXPECT_EQ(tree_["action"], "fit");
  EXPECT_EQ(tree_["state"], "finished");
  EXPECT_EQ(stored_fit_["search"]["ending"], "converged");
  EXPECT_EQ(stored_fit_["parameters"][1]["state"], "tied");
  EXPECT_EQ(stored_fit_["verdict"]["parametrization"], "refuted");
  EXPECT_EQ(stored_fit_["verdict"]["reason_codes"][0], "goodness_of_fit_failed");

  const FitResult fit = ReadTree().fits.at(0);
  EXPECT_EQ(fit.verdict.reason_codes, result_.fits[0].verdict.reason_codes);
  EXPECT_EQ(fit.objectives[0].fit_statistics.GetValue(StatisticRole::kRowCount), 3);
}

TEST_F(StoredFitTest, RejectsUnknownEnumerator) {
  stored_fit_["verdict"]["model"] = "plausible";
  EXPECT_INPUT_ERROR(ReadTree(), "verdict: model: unknown value 'plausible'");
}

TEST_F(StoredFitTest, MigratesOnlyFilesThatLackAllDescriptionKeys) {
  stored_fit_["verdict"].erase("reason_codes");
  EXPECT_INPUT_ERROR(ReadTree(), "the required key 'reason_codes' is missing");

  for (nlohmann::json& parameter : stored_fit_["parameters"]) parameter.erase("tie");
  for (const char* const key : {"noise_model", "method_description", "primary_statistic"})
    stored_fit_["objectives"][0].erase(key);
  const FitResult fit = ReadTree().fits.at(0);
  const FitResult& original_fit = result_.fits[0];
  EXPECT_EQ(fit.verdict.reason_codes,
            std::vector(original_fit.verdict.reasons.size(), ReasonCode::kUnclassified));
  EXPECT_EQ(fit.parameters[1].tie, "2 * a");
  EXPECT_EQ(fit.objectives[0].noise_model, NoiseModel::kGaussianKnownVariance);
  EXPECT_EQ(fit.objectives[0].method_description, original_fit.objectives[0].method_description);
  EXPECT_EQ(fit.objectives[0].primary_statistic, original_fit.objectives[0].primary_statistic);
}

TEST(ResultFile, RejectsInvalidFiles) {
  const TemporaryDirectory directory;
  const auto read_bytes = [&](const std::string& bytes) {
    ReadResult(directory.WriteFile("r.h5", bytes));
  };
  EXPECT_INPUT_ERROR(read_bytes("text"), "r.h5: not an HDF5 file");
  EXPECT_INPUT_ERROR(read_bytes(""), "r.h5: not an HDF5 file");
  EXPECT_INPUT_ERROR(read_bytes(EncodeHdf5({{"other", 1}})), "not a visfit result");
  EXPECT_INPUT_ERROR(read_bytes(EncodeHdf5({{"format", 99}, {"fits", 1}})), "has format 99");
  EXPECT_INPUT_ERROR(read_bytes(EncodeHdf5({{"format", 1}, {"fits", 1}})), "corrupt");
}

TEST(ResultFile, FailedWriteLeavesNoTemporaryFile) {
  const TemporaryDirectory directory;
  directory.WriteFile("existing/file", "kept");
  EXPECT_THROW(WriteFileAtomically(directory / "existing", EncodeResult({})), std::system_error);
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(directory / ""), {}), 1);
  EXPECT_EQ(directory.ReadContents("existing/file"), "kept");
}

}  // namespace
}  // namespace visfit
