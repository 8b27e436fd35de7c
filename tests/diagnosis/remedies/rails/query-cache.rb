require_relative "../database"
class Product < ActiveRecord::Base; end
own_table(Product)
Product.connection.enable_query_cache!
step { |number| Product.where(id: number).to_a }
