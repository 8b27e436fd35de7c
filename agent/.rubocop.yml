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

# Before Ruby 3.2, IO#wait_readable needs the io-wait gem.
Lint/IncompatibleIoSelectWithFiberScheduler:
  Enabled: false

# It asks for FileUtils, which the agent must not load.
Lint/NonAtomicFileOperation:
  Enabled: false
