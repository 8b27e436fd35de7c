require "active_record"

# Gives a model a connection of its own, so that programs do not share caches or transactions.
def own_table(model, **settings)
  model.establish_connection(adapter: "sqlite3", database: ":memory:", **settings)
  model.connection.create_table(model.table_name) { |table| table.string :title }
end
