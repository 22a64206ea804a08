AllCops:
  TargetRubyVersion: 3.1
  NewCops: enable
  SuggestExtensions: false

Layout/LineLength:
  Max: 100

Style/Documentation:
  Exclude: ["tests/**/*"]

Style/StringLiterals:
  EnforcedStyle: double_quotes

Style/StringLiteralsInInterpolation:
  EnforcedStyle: single_quotes

# Ruby 3.3.0 rejects an anonymous block parameter inside a block, so some must have names.
Naming/BlockForwarding:
  Enabled: false

Metrics/AbcSize:
  Max: 25
  Exclude: ["tests/**/*"]

Metrics/ClassLength:
  Max: 150

Metrics/CyclomaticComplexity:
  Max: 10

Metrics/PerceivedComplexity:
  Max: 10

Metrics/MethodLength:
  Max: 15
  Exclude: ["tests/**/*"]

Metrics/ParameterLists:
  CountKeywordArgs: false
