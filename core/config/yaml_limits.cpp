#include "core/config/yaml_limits.hpp"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <boost/algorithm/string/replace.hpp>
#include <sstream>
#include <utility>

namespace pgreshard {
namespace {

// Room for a plan of 100,000 tenants. The library takes about 500 bytes for each.
constexpr int kMaxYamlValues = 2'000'000;

class YamlCensus : public YAML::EventHandler {
  using Mark = const YAML::Mark&;
  using Text = const std::string&;
  using Style = YAML::EmitterStyle::value;

 public:
  void OnDocumentStart(Mark mark) override {
    // At a stray comma the library reads nothing, and reports empty documents for ever.
    if (std::exchange(document_start_, mark.pos) == mark.pos) {
      throw YAML::ParserException(mark, "stray punctuation");
    }
  }
  void OnNull(Mark mark, YAML::anchor_t /*anchor*/) override { count(mark); }
  void OnAlias(Mark mark, YAML::anchor_t /*anchor*/) override { count(mark); }
  void OnScalar(Mark mark, Text /*tag*/, YAML::anchor_t /*anchor*/, Text /*value*/) override {
    count(mark);
  }
  void OnSequenceStart(Mark mark, Text /*tag*/, YAML::anchor_t /*anchor*/,
                       Style /*style*/) override {
    count(mark);
  }
  void OnMapStart(Mark mark, Text /*tag*/, YAML::anchor_t /*anchor*/, Style /*style*/) override {
    count(mark);
  }
  void OnDocumentEnd() override {}
  void OnSequenceEnd() override {}
  void OnMapEnd() override {}

 private:
  void count(Mark mark) {
    if (++values_ > kMaxYamlValues) {
      throw YAML::ParserException(mark, "more than 2 million keys and values");
    }
  }

  int document_start_ = -1;
  int values_ = 0;
};

}  // namespace

std::string escape_non_breaking_spaces(const std::string& text) {
  return boost::replace_all_copy(text, "\u00A0", "\\u00A0");
}

void require_loadable_yaml(const std::string& text) {
  std::istringstream stream(text);
  YAML::Parser parser(stream);
  YamlCensus census;
  while (parser.HandleNextDocument(census)) {
  }
}

}  // namespace pgreshard
