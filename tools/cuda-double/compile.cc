// Compiles kernel source for the host with g++. Results are kept beside the libraries, with their sources.
#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>
#include <fstream>
#include <sstream>

#include "double.h"

namespace pretend {
namespace {

std::string home() {
  Dl_info self;
  dladdr(reinterpret_cast<void*>(home), &self);
  std::string path = self.dli_fname;
  return path.substr(0, path.rfind('/'));
}

std::string contents(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

bool runCompiler(std::vector<std::string> words, const std::string& logFile) {
  words.insert(words.begin(), {"g++", "-std=c++17", "-x", "c++"});
  std::vector<char*> arguments;
  for (auto& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, logFile.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0600);
  pid_t child;
  int status = posix_spawnp(&child, "g++", &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (status != 0) {
    std::ofstream(logFile) << "g++: " << strerror(status);
    return false;
  }
  return TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && status == 0;
}

// Blanks each __global__ in preprocessed source, and adds an Entry for its kernel.
std::string withEntries(std::string text) {
  const std::string mark = "__global__";
  std::string entries;
  for (size_t at = 0; (at = text.find(mark, at)) != std::string::npos;) {
    text.replace(at, mark.size(), mark.size(), ' ');
    size_t last = text.find_last_not_of(" \n", text.find('(', at) - 1), first = text.find_last_of(" \n", last) + 1;
    std::string name = text.substr(first, last + 1 - first);
    entries += "extern \"C\" const pretend::Entry cudaDoubleEntry_" + name + " = pretend::EntryOf<" + name + ">::entry;\n";
  }
  return text + entries;
}

}  // namespace

std::optional<std::string> compile(const std::string& source, std::string& log) {
  std::string folder = home() + "/kernels", stem = folder + "/" + std::to_string(std::hash<std::string>{}(source));
  if (access((stem + ".so").c_str(), R_OK) == 0) return stem + ".so";
  mkdir(folder.c_str(), 0700);
  // Other processes may be compiling the same source.
  std::string own = stem + "." + std::to_string(getpid()), original = own + ".in", expanded = own + ".ii", logFile = own + ".log";
  std::ofstream(original) << source;
  bool compiled = runCompiler({"-E", "-nostdinc", "-include", home() + "/device.h", original, "-o", expanded}, logFile);
  if (compiled) {
    std::string text = withEntries(contents(expanded));
    std::ofstream(expanded) << text;
    compiled = runCompiler({"-fpreprocessed", "-Og", "-pipe", "-shared", "-fPIC", "-nostdlib", "-Wl,-Bsymbolic", "-fno-gnu-unique", "-ffp-contract=off",
                            "-fno-strict-aliasing", "-fno-math-errno", "-Werror=return-type", "--param=tsan-instrument-func-entry-exit=0",
                            "-fsanitize=thread,bounds,signed-integer-overflow,integer-divide-by-zero,shift-exponent,float-cast-overflow",
                            expanded, "-o", own},
                           logFile);
  }
  log = contents(logFile);
  compiled = compiled && rename(original.c_str(), (stem + ".cu").c_str()) == 0 && rename(own.c_str(), (stem + ".so").c_str()) == 0;
  for (auto& scratch : {original, expanded, logFile}) remove(scratch.c_str());
  if (!compiled) return {};
  return stem + ".so";
}

}  // namespace pretend
