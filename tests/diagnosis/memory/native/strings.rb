# A leak of Ruby's objects, whose contents come from malloc too. None of it is native.
module Strings
  KEPT = []

  def self.request(number)
    KEPT << ("x" * 8000) + number.to_s
  end
end
