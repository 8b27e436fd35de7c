require "sqlite3"

# sqlite3 1.4 does not finalize a statement when it collects it (sqlite3-ruby, pull request 392).
module Statements
  DB = SQLite3::Database.new(":memory:").tap { |db| db.execute("create table parcels (id, label, weight)") }

  def self.request(number)
    3.times { DB.prepare("select * from parcels where id = #{number}").close }
    2.times { DB.prepare("select * from parcels where weight > #{number}") } # leaks
  end
end
