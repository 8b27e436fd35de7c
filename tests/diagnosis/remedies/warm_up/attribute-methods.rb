require_relative "../database"
class Record < ActiveRecord::Base; end
own_table(Record)
MODELS = Array.new(16) do |number|
  Object.const_set("Model#{("A".ord + number).chr}", Class.new(ActiveRecord::Base)).tap { |model| own_table(model) }
end
step(every: 50) { |number| MODELS[number].new }
