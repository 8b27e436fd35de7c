require_relative "../database"
class Article < ActiveRecord::Base; end
own_table(Article)
step { |number| Article.find_by_sql("SELECT id AS id_#{number} FROM articles WHERE id = ?", [1], preparable: true) }
