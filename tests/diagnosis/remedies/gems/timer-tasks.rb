require "concurrent"
step { Concurrent::TimerTask.execute(execution_interval: 3600) { nil } }
