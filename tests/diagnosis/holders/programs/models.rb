# A gem's class without compiled methods, as ActiveModel::ValidationContext, inside a model without any of its own.
require_relative "../../remedies/database"
ActiveModel.const_set(:Context, Class.new { attr_accessor :name })
class Order < ActiveRecord::Base
  validates :title, presence: true
  attr_writer :context
end
own_table(Order)
module Audit
  ORDERS = []
end

def work(number) = Audit::ORDERS << Order.new(title: "order #{number}", context: ActiveModel::Context.new)
