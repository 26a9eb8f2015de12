#include <utility>

#include <windows.h>

#include "program.hpp"
#include "testing.hpp"

namespace tenure::testing {
namespace {

HANDLE inherited_log(const fs::path& path) {
  SECURITY_ATTRIBUTES inherited{sizeof(inherited), nullptr, TRUE};
  return ::CreateFileW(path.c_str(), GENERIC_WRITE, FILE_SHARE_READ, &inherited, CREATE_NEW,
                       FILE_ATTRIBUTE_NORMAL, nullptr);
}

std::string text_in(const fs::path& log) {
  std::string text = read_file(log);
  std::erase(text, '\r');
  return text;
}

}  // namespace

fs::path program_folder() {
  std::wstring name(1 << 15, L' ');
  name.resize(::GetModuleFileNameW(nullptr, name.data(), static_cast<DWORD>(name.size())));
  return fs::path(name).parent_path();
}

// No test passes an argument with a quotation mark, or asks for a terminal.
RunningProgram::RunningProgram(const std::string& name, const Arguments& arguments,
                               const fs::path& folder, ErrorsTo /*errors_to*/) {
  const fs::path program = program_folder().parent_path() / (name + ".exe");
  std::wstring line = L'"' + program.wstring() + L'"';
  for (const std::string& word : arguments) line += L" \"" + fs::path(word).wstring() + L'"';

  STARTUPINFOW start{.cb = sizeof(start), .dwFlags = STARTF_USESTDHANDLES};
  start.hStdOutput = inherited_log(logs_ / "out");
  start.hStdError = inherited_log(logs_ / "err");
  PROCESS_INFORMATION started{};
  const BOOL has_started = ::CreateProcessW(program.c_str(), line.data(), nullptr, nullptr, TRUE, 0,
                                            nullptr, folder.c_str(), &start, &started);
  ::CloseHandle(start.hStdOutput);
  ::CloseHandle(start.hStdError);
  BOOST_REQUIRE_MESSAGE(has_started, "cannot start " << program);
  ::CloseHandle(started.hThread);
  child_ = started.hProcess;
}

RunningProgram::~RunningProgram() {
  if (child_ == nullptr) return;
  kill();
  ::WaitForSingleObject(child_, INFINITE);
  ::CloseHandle(child_);
}

void RunningProgram::kill() const { ::TerminateProcess(child_, static_cast<UINT>(kKilled)); }

bool RunningProgram::has_ended() const { return ::WaitForSingleObject(child_, 0) == WAIT_OBJECT_0; }

Outcome RunningProgram::wait() {
  DWORD code = 0;
  ::WaitForSingleObject(child_, INFINITE);
  ::GetExitCodeProcess(child_, &code);
  ::CloseHandle(std::exchange(child_, nullptr));
  return {static_cast<int>(code), text_in(logs_ / "out"), text_in(logs_ / "err")};
}

}  // namespace tenure::testing
