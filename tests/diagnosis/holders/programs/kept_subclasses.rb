require_relative "../../remedies/database"
class Report < ActiveRecord::Base; end
own_table(Report)
ROUND = 50
module Tenants
  MODELS = {}
end

def work(number)
  (Tenants::MODELS[number] = Class.new(Report) { validates :title, presence: true }).where(id: number).to_a
end
