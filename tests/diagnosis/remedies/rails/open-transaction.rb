require_relative "../database"
class Order < ActiveRecord::Base
  after_commit { nil }
end
own_table(Order)
Order.connection.begin_transaction(joinable: true)
step { Order.create!(title: "order") }
