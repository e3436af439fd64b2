// End-to-end tests of studies that read tables in common real-world formats.
#include <matio.h>

#include "studies/config/study.h"
#include "tests/support/helpers.h"
#include "tests/support/study_helpers.h"
#include "visfit/core/format.h"
#include "visfit/reports/report_format.h"

namespace visfit {
namespace {

using testing::HasSubstr;

class TableInputTest : public testing::Test {
 protected:
  StudyResult FitFile(const std::string& path, const std::string& extra_toml = "") const {
    return RunFit(MakeFormulaToml("b * x", "b.start = 1") + MakeCurveToml(path, extra_toml));
  }
  StudyResult FitText(const std::string& table, const std::string& extra_toml = "") const {
    return FitFile(directory_.WriteFile("t.csv", table), extra_toml);
  }
  static void ExpectReferenceFit(const StudyResult& result) {
    EXPECT_NEAR(result.fits[0].parameters[0].value, 28.5 / 14, 1e-9);
    EXPECT_EQ(GetFirstObjectiveStatistic(result, "count"), 3);
  }

  static matvar_t* MakeNumericVariable(const char* name, std::vector<double> values,
                                       size_t column_count = 1) {
    std::array<size_t, 2> sizes = {values.size() / column_count, column_count};
    return Mat_VarCreate(name, MAT_C_DOUBLE, MAT_T_DOUBLE, 2, sizes.data(), values.data(), 0);
  }
  static matvar_t* MakeStringCellArray(const char* name, std::vector<std::string> texts) {
    std::array<size_t, 2> sizes = {1, texts.size()};
    matvar_t* const cells =
        Mat_VarCreate(name, MAT_C_CELL, MAT_T_CELL, 2, sizes.data(), nullptr, 0);
    for (int k = 0; std::string& text : texts) {
      sizes[1] = text.size();
      Mat_VarSetCell(
          cells, k++,
          Mat_VarCreate(nullptr, MAT_C_CHAR, MAT_T_UINT8, 2, sizes.data(), text.data(), 0));
    }
    return cells;
  }
  std::string WriteMatFile(const std::vector<matvar_t*>& variables,
                           mat_ft version = MAT_FT_MAT5) const {
    mat_t* const file = Mat_CreateVer((directory_ / "t.mat").c_str(), nullptr, version);
    for (matvar_t* const variable : variables) {
      Mat_VarWrite(file, variable, MAT_COMPRESSION_ZLIB);
      Mat_VarFree(variable);
    }
    Mat_Close(file);
    return directory_ / "t.mat";
  }

  TemporaryDirectory directory_;
};

TEST_F(TableInputTest, ReportsRowsWithMissingValues) {
  const StudyResult result = FitText("x,y,unused\n1,2,\n4,NaN,1\n2,4.25,NA\n,7,1\n3,6,\n");
  ExpectReferenceFit(result);
  for (const std::string format : {"text", "html", "markdown", "latex"})
    EXPECT_THAT(MakeBuiltinReportFormats().GetEntry(format).format_result(result).substr(0, 20000),
                HasSubstr("2 rows, at line 3 (y), 5 (x)"))
        << format;
  EXPECT_THAT(MakeBuiltinReportFormats().GetEntry("json").format_result(result),
              HasSubstr("\"missing\": 2"));
}

TEST_F(TableInputTest, RejectsCorruptOrOversizedFiles) {
  EXPECT_INPUT_ERROR(FitText("x,y\n1,2\n2,4\n3"), "may be truncated");
  EXPECT_INPUT_ERROR(FitText("x y z\n1 2 3\n4 5\n2 4 6\n"), "write NaN");
  EXPECT_INPUT_ERROR(FitText("x,y\n1,2\n2,\n3,\n4,\n"), "has no value in 3 of the 4 rows");
  EXPECT_INPUT_ERROR(FitText("x,y\n1,2\n2,four\n3,6\n"), "'four', which is not a number");
  EXPECT_INPUT_ERROR(FitText("PK\x03\x04 a zip file"), "is a spreadsheet workbook");
  EXPECT_INPUT_ERROR(
      FitText("x,y" + std::string(20000, ',') + "z\n1,2\n" + std::string(10000300, '\n')),
      "the limit is 10000000 rows");
}

TEST_F(TableInputTest, RenamesColumnsInEitherDirection) {
  const std::string table = "A title\nTime (s);Rate\n1;2\n2;4,25\n3;6\n";
  ExpectReferenceFit(FitText(table, "columns = { 'Time (s)' = 'x', rate = 'y' }"));
  ExpectReferenceFit(FitText(table, "columns = { x = 'Time (s)', y = 'Rate' }"));
  ExpectReferenceFit(FitText("y,x\n1,2\n2,4.25\n3,6\n", "columns = { x = 'y', y = 'x' }"));
  EXPECT_INPUT_ERROR(FitText(table, "columns = { x = 'Time' }"), "the table has neither");
  EXPECT_INPUT_ERROR(FitText("x,y,z\n1,2,3\n", "columns = { y = 'z' }"), "has both 'y' and 'z'");
}

TEST_F(TableInputTest, ReadsMatlabFilesAndRejectsTruncatedOnes) {
  for (const mat_ft version : {MAT_FT_MAT4, MAT_FT_MAT5, MAT_FT_MAT73})
    ExpectReferenceFit(FitFile(WriteMatFile(
        {MakeNumericVariable("other", {1, 2}), MakeNumericVariable("x", {1, 2, 3}),
         MakeNumericVariable("y", {2, 4.25, 6}, 3), MakeNumericVariable("scalar", {1})},
        version)));
  ExpectReferenceFit(
      FitFile(WriteMatFile({MakeNumericVariable("m", {1, 2, 3, 9, 2, 4.25, 6, kNaN}, 2)}),
              "columns = { m_1 = 'x', m_2 = 'y' }"));
  std::array<size_t, 2> scalar_shape = {1, 1};
  std::array<const char*, 4> field_names = {"x", "y", "who", nullptr};
  matvar_t* const struct_variable =
      Mat_VarCreateStruct2("data", 2, scalar_shape.data(), field_names.data());
  for (size_t k = 0; matvar_t* const field : {MakeNumericVariable("x", {1, 2, 3, 4}),
                                              MakeNumericVariable("y", {2, 4.25, 6, 0}),
                                              MakeStringCellArray("who", {"AB", "AB", "AB", "C"})})
    Mat_VarSetStructFieldByIndex(struct_variable, k++, 0, field);
  ExpectReferenceFit(FitFile(WriteMatFile({struct_variable}), "where = 'who == \"AB\"'"));
  const std::string bytes = directory_.ReadContents("t.mat");
  for (size_t length = 0; length + 8 < bytes.size(); length += 9)
    EXPECT_INPUT_ERROR(FitFile(directory_.WriteFile("cut.mat", bytes.substr(0, length))),
                       "cut.mat");
}

TEST_F(TableInputTest, TreatsHigherKadidScoreAsBetter) {
  std::string table = "dist_img,ref_img,dmos,var\n";
  directory_.WriteFile("kadid/images/I01.png", MakeTestImage({24, 24}, 1));
  for (int level = 1; level <= 4; ++level) {
    directory_.WriteFile(StrFormat("kadid/images/I01_11_0{}.png", level),
                         MakeTestImage({24, 24}, 1, 8 * level));
    table += StrFormat("I01_11_0{}.png,I01.png,{},0.5\n", level, 5.5 - level);
  }
  for (const std::string& data_path :
       {directory_.WriteFile("kadid/dmos.csv", table), directory_ / "kadid"}) {
    const StudyResult result =
        RunEvaluation(MakeModelToml("psnr") +
                      MakeOpinionScoresToml(data_path, "where = 'type == 11 and level < 4'"));
    EXPECT_EQ(GetFirstObjectiveStatistic(result, "count"), 3);
    EXPECT_NEAR(GetFirstObjectiveStatistic(result, "spearman"), 1, 1e-12);
  }
}

TEST(Examples, DeclareSourceOfExternalData) {
  for (const auto& file : std::filesystem::directory_iterator(GetExamplePath(""))) {
    if (file.path().extension() != ".toml") continue;
    const auto study = ReadStudy(file.path(), {});
    for (const ObjectiveConfig& objective : study->objectives) {
      if (objective.data_name.empty() || objective.data_name.starts_with("builtin:") ||
          exists(file.path().parent_path() / objective.data_name))
        continue;
      EXPECT_NE(objective.data_origin, "") << file;
    }
  }
  EXPECT_INPUT_ERROR(
      RunFit(MakeModelToml("psnr") + MakeOpinionScoresToml("absent", "source = 'its authors'")),
      "Source: its authors");
}

}  // namespace
}  // namespace visfit
