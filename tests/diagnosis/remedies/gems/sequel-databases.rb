require "sequel"
step(every: 5) { Sequel.sqlite.disconnect }
