#include "core/io/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "core/io/file_descriptor.h"
#include "tests/support/helpers.h"

namespace visfit {
namespace {

namespace fs = std::filesystem;

TEST(OutputFile, WritesThroughAChainOfSymbolicLinks) {
  const TemporaryDirectory directory;
  directory.WriteFile("store/other", "");
  fs::create_symlink("target", directory / "store/inner");
  fs::create_symlink("store/inner", directory / "outer");
  for (const auto* const contents : {"the target is created", "the target is replaced"}) {
    WriteFileAtomically(directory / "outer", contents);
    EXPECT_EQ(directory.ReadContents("store/target"), contents);
    EXPECT_TRUE(fs::is_symlink(directory / "outer") && fs::is_symlink(directory / "store/inner"));
  }
}

TEST(OutputFile, RejectsACycleOfSymbolicLinks) {
  const TemporaryDirectory directory;
  fs::create_symlink("cycle", directory / "cycle");
  EXPECT_INPUT_ERROR(RequireWritable(directory / "cycle"), "symbolic links");
}

TEST(OutputFile, PreservesTheMode) {
  const TemporaryDirectory directory;
  const std::string path = directory.WriteFile("file", "old");
  for (const fs::perms permissions : {fs::perms{0600}, fs::perms{0777}}) {
    fs::permissions(path, permissions);
    WriteFileAtomically(path, "new");
    EXPECT_EQ(fs::status(path).permissions(), permissions);
  }
}

TEST(OutputFile, ReplacesNothingIfOneFileIsReadOnly) {
  const TemporaryDirectory directory;
  const std::string writable_path = directory.WriteFile("writable", "old");
  const std::string read_only_path = directory.WriteFile("read-only", "old");
  fs::permissions(read_only_path, fs::perms{0444});
  EXPECT_INPUT_ERROR(RequireWritable(read_only_path), "is read-only");
  EXPECT_THROW(WriteFilesAtomically({{{writable_path, "new"}, {read_only_path, "new"}}}),
               std::system_error);
  EXPECT_EQ(directory.ReadContents("writable") + directory.ReadContents("read-only"), "oldold");
  EXPECT_EQ(std::distance(fs::directory_iterator(directory / ""), {}), 2);
}

TEST(OutputFile, WritesIntoANamedPipe) {
  const TemporaryDirectory directory;
  const std::string path = directory / "pipe";
  ASSERT_EQ(mkfifo(path.c_str(), 0600), 0);
  const FileDescriptor reader(open(path.c_str(), O_RDONLY | O_NONBLOCK));
  RequireWritable(path);
  WriteFileAtomically(path, "text");
  std::string received_text(4, '\0');
  EXPECT_EQ(read(reader.get(), received_text.data(), received_text.size()), 4);
  EXPECT_EQ(received_text, "text");
  EXPECT_TRUE(fs::is_fifo(path));
}

TEST(OutputFile, AppendsThroughALinkToAnOpenDescriptor) {
  const TemporaryDirectory directory;
  const FileDescriptor log(open(directory.WriteFile("log", "first ").c_str(), O_WRONLY | O_APPEND));
  fs::create_symlink("/proc/self/fd/" + std::to_string(log.get()), directory / "link");
  WriteFileAtomically(directory / "link", "second ");
  WriteToDescriptor(log.get(), "third", "log");
  EXPECT_EQ(directory.ReadContents("log"), "first second third");
}

}  // namespace
}  // namespace visfit
