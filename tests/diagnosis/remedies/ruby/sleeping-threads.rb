step(every: 10) { Thread.new { sleep } }
