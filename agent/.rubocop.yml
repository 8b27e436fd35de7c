AllCops:
  TargetRubyVersion: 2.7
  DisabledByDefault: true
  NewCops: enable
  SuggestExtensions: false

Lint:
  Enabled: true

# The agent's threads and forks must catch everything: an exception that escapes can end the application.
Lint/RescueException:
  Enabled: false
